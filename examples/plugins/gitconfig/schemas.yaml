setting:
  description: A setting in a configuration file of git.
  type: object
  additionalProperties: false
  required: [file, key]
  properties:
    file: {type: string, format: path, x-identity: true, description: The configuration file.}
    key: {type: string, pattern: '^[\w-]+(\..+)?\.[A-Za-z][A-Za-z0-9-]*$', x-identity: true, description: "The name, as in user.email."}
    value: {type: string, description: Its value. Only an absent setting needs none.}
    state: {type: string, enum: [present, absent], default: present, description: Whether it is set.}
  if: {required: [state], properties: {state: {const: absent}}}
  else: {required: [value]}
  x-example: |
    branch:
      gitconfig.setting: {file: gitconfig, key: init.defaultBranch, value: main}
