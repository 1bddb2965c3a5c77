entry:
  description: One text value in a JSON file that holds an object. The file's other entries stay.
  type: object
  additionalProperties: false
  required: [key]
  properties:
    key: {type: string, minLength: 1, x-identity: true, description: The entry's name.}
    value: {type: string, description: Its value.}
    file: {type: string, format: path, x-identity: true, description: "The file; by default kv.json beside the state file. A new one is 0600."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
  x-outputs:
    value: The entry's value.
  x-example: |
    greeting:
      kv.entry: {key: hello, value: world}
