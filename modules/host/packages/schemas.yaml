package:
  description: >-
    Packages, through apt or dnf, whichever is the distribution's own. The plan lists all that it would also install or remove, and fails if that would take away
    what the files declare. Nothing prompts, and configuration files that were changed stay. An installed provider
    satisfies a virtual package, and a package whose installation did not finish is neither present nor absent.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A name or several, each with `:ARCH` if it is foreign. dnf also takes `NAME.ARCH`, and a capability such as `perl(JSON)`."}
    state: {type: string, enum: [present, absent, latest], default: present, x-identity: true, description: "`latest` also upgrades it to the version that the manager prefers."}
    version:
      type: string
      pattern: '^(>= ?[0-9][0-9A-Za-z._+~^:-]*|[0-9][0-9A-Za-z._+~^:-]*\*?)$'
      description: "`1.22.1-9`, `1.22.*` or `>= 1.22`, compared as dpkg or rpm compares. It is upgraded or downgraded to fit."
    hold: {type: boolean, description: "Whether upgrades leave it alone, which on dnf is a versionlock. A held package is changed only if this is declared."}
    purge: {type: boolean, default: false, description: "Lets `state: absent` remove its configuration files too. Only for apt."}
    recommends: {type: boolean, description: "`false` leaves out what it only recommends, or what dnf calls weak dependencies. By default the manager's own setting decides."}
    default_release: {type: string, pattern: '^[0-9A-Za-z][0-9A-Za-z._+/=-]*$', description: "The release to prefer, such as `bookworm-backports`. Only for apt."}
    no_start: {type: boolean, default: false, description: Keeps the package's scripts from starting or restarting its services. Only for apt.}
    index_max_age: {type: string, format: duration, default: 1d, description: "The age at which the index is refreshed, if there is work to do or the state is `latest`."}
  x-example: |
    tools:
      package: {name: [curl, jq, rsync]}
