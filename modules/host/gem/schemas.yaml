gem:
  description: >-
    Ruby gems, for one user or for the whole system. A plan reads what is installed and asks no registry, so it does not list the
    dependencies that gem will bring. A new version goes beside the old ones, and gets no documentation.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A gem or several, each perhaps with its versions, as in `rake:13.2.1` or `puma:~> 6.4`."}
    version: {type: string, minLength: 1, description: "The versions of a single gem, such as `13.2.1` or `>= 6, < 7`."}
    user: {type: string, minLength: 1, x-identity: true, description: "The user whose own gems are meant. Without it, they are the system's."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes each version that matches, unless another gem needs it."}
    registry: {type: string, pattern: "^https?://[^@?]+$", description: "The source to use in place of gem's own. One with a password belongs in a gemrc."}
    program: {type: string, format: path, x-stays: true, x-identity: true, description: "The gem to run, if not that on the PATH."}
  x-example: |
    web-server:
      gem: {name: puma, version: "~> 6.4"}
