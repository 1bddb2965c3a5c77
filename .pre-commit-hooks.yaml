# For pre-commit. Both hooks validate trueup.yaml; `args` names other paths.
- id: trueup-validate
  name: trueup validate
  description: Validates the state with the trueup on the PATH, which must be installed beforehand.
  entry: .ci/pre-commit
  language: script
  pass_filenames: false
  always_run: true
- id: trueup-validate-build
  name: trueup validate
  description: Validates the state with a trueup that pre-commit builds from this revision.
  entry: trueup validate --quiet
  language: golang
  # The first to fetch Go where there is none.
  minimum_pre_commit_version: 3.0.0
  pass_filenames: false
  always_run: true
