# For pre-commit. It validates trueup.yaml; `args` names other paths.
- id: trueup-validate
  name: trueup validate
  entry: trueup validate --quiet
  language: system
  pass_filenames: false
  always_run: true
