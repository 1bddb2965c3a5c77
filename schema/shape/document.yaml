# The frame of a state file, for editors. The kinds and the types of connection are added to it.
$schema: https://json-schema.org/draft/2020-12/schema
title: trueup state file
type: [object, "null"]
additionalProperties: false
patternProperties:
  "^x-": {description: A home for YAML anchors.}
properties:
  version: {description: The version of the file format., enum: [1, "1"]}
  name: {description: The state's identity in the journal., type: string}
  include:
    description: Files to load before this file's own resources.
    anyOf: [{$ref: "#/$defs/include"}, {type: [array, "null"], items: {$ref: "#/$defs/include"}}]
  inputs:
    description: The variables that others set, each as a JSON Schema. One with no default is required.
    type: [object, "null"]
    additionalProperties: {type: [object, "null"]}
  vars: {description: Variables. They may use each other., type: [object, "null"]}
  secrets:
    description: Where each secret is read from.
    type: [object, "null"]
    additionalProperties:
      type: object
      minProperties: 1
      maxProperties: 1
      additionalProperties: false
      properties:
        env: {description: An environment variable., type: string}
        file: {description: A file., type: string}
        command: {description: A command that prints the secret., type: [array, string]}
  plugins:
    description: Programs that bring more kinds, by name.
    type: [object, "null"]
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        path: {description: An executable on this machine., type: string}
        source: {description: "The URL of an archive, with {version}, {os} and {arch}; or oci://REPOSITORY.", type: string}
        version: {description: "A version, or for oci:// a range.", type: [string, number]}
        sha256: {description: "The archive's checksum, or one for each OS_ARCH.", type: [string, object]}
  connections: {description: Servers by name., type: [object, "null"], additionalProperties: {$ref: "#/$defs/connection"}}
  resources: {description: Resources by id., type: [object, "null"], additionalProperties: {$ref: "#/$defs/resource"}}
$defs:
  expression: {type: string, pattern: '\$\{\{'}
  boolean:
    anyOf:
      - {type: boolean}
      - {type: string, pattern: '^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$'}
      - {$ref: "#/$defs/expression"}
  ids:
    type: [array, string, object]
    items:
      type: [string, object]
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
        action: {description: "What the watcher does: restart or reload.", type: string}
  include:
    type: [string, object]
    required: [path]
    additionalProperties: false
    properties:
      path: {description: "A file, a folder or a glob.", type: string}
      as: {description: "Makes the include reusable: its ids become AS/ID.", type: string}
      vars: {description: Variables for this use of the file., type: [object, string]}
      when: {$ref: "#/$defs/boolean"}
      for_each: {type: [array, object, string]}
      key: {type: string}
      host: {description: "The machine that its resources run on: an address as for --host, or a name in the inventory.", type: string}
      serial: {description: Takes the members of its for_each this many at a time., type: [integer, string]}
      optional: {description: Matching no file is no error., $ref: "#/$defs/boolean"}
      tags: {description: Tags for each of its resources., type: [array, string]}
      requires: {description: Resources that come before each of its own., $ref: "#/$defs/ids"}
      before: {description: Resources that come after each of its own., $ref: "#/$defs/ids"}
  connection:
    type: object
    additionalProperties: false
    properties:
      default: {description: Serves the resources that name no connection., $ref: "#/$defs/boolean"}
  resource:
    type: object
    additionalProperties: false
    properties:
      requires: {description: Resources that come first., $ref: "#/$defs/ids"}
      before: {description: Resources that come after., $ref: "#/$defs/ids"}
      watch: {description: Resources whose change triggers this one., $ref: "#/$defs/ids"}
      notify: {description: Resources that a change to this one triggers., $ref: "#/$defs/ids"}
      when: {description: "If false, the resource is left out.", $ref: "#/$defs/boolean"}
      for_each: {description: Makes one member for each item., type: [array, object, string]}
      key: {description: Names each member of a for_each., type: string}
      tags: {description: For --tag and --skip-tag., type: [array, string]}
      timeout: {description: "The time limit of each step, as in 30s.", type: string}
      retry:
        description: Tries again after a failure.
        type: object
        additionalProperties: false
        properties:
          attempts: {type: [integer, string]}
          delay: {type: string}
      sensitive: {description: Hides or shows this resource's values., $ref: "#/$defs/boolean"}
      protect: {description: Nothing deletes or replaces the object until an apply has lifted this., $ref: "#/$defs/boolean"}
