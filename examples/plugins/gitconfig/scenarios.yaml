# trueup plugin test ./gitconfig --scenarios scenarios.yaml
- kind: setting
  spec: {file: gitconfig, key: init.defaultBranch, value: main}
  verify: grep -q 'defaultBranch = main' gitconfig
  drifts:
    value: {run: git config --file gitconfig init.defaultBranch trunk}
  break: mv gitconfig good && echo '[' > gitconfig
  mend: mv good gitconfig
