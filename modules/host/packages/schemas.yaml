package:
  description: >-
    Packages, through apt. The plan lists all that apt would also install or remove, and fails if that would take away
    what the files declare. Nothing prompts, and configuration files that were changed stay. An installed provider
    satisfies a virtual package, and a package whose installation did not finish is neither present nor absent.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A name or several, each with `:ARCH` if it is foreign."}
    state: {type: string, enum: [present, absent, latest], default: present, x-identity: true, description: "`latest` also upgrades it to the version that apt prefers."}
    version:
      type: string
      pattern: '^(>= ?[0-9][0-9A-Za-z.+~:-]*|[0-9][0-9A-Za-z.+~:-]*\*?)$'
      description: "`1.22.1-9`, `1.22.*` or `>= 1.22`, compared as dpkg compares. It is upgraded or downgraded to fit."
    hold: {type: boolean, description: "Whether apt's upgrades leave it alone. A held package is changed only if this is declared."}
    purge: {type: boolean, default: false, description: "Lets `state: absent` remove its configuration files too."}
    recommends: {type: boolean, description: "`false` leaves out what it only recommends. By default apt's own setting decides."}
    default_release: {type: string, pattern: '^[0-9A-Za-z][0-9A-Za-z._+/=-]*$', description: "The release to prefer, such as `bookworm-backports`."}
    no_start: {type: boolean, default: false, description: Keeps the package's scripts from starting or restarting its services.}
    index_max_age: {type: string, format: duration, default: 1d, description: "The age at which the index is refreshed, if there is work to do or the state is `latest`."}
  x-example: |
    tools:
      package: {name: [curl, jq, rsync]}
