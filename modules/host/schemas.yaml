package:
  description: >-
    Packages, through apt. The plan lists all that apt would also install or remove, and fails if that would take away
    what the files declare. Nothing prompts, and configuration files that were changed stay. An installed provider
    satisfies a virtual package, and a package whose installation did not finish is neither present nor absent.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {<<: &list {type: [array, string], items: {type: string}}, minItems: 1, uniqueItems: true, x-identity: true, description: "A name or several, each with `:ARCH` if it is foreign."}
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

apt_repository:
  description: >-
    A source of packages in /etc/apt/sources.list.d/NAME.sources, with a key that only this source trusts. A change
    refreshes the index, once for neighbours; if apt cannot use the source, the resource fails until it can.
  type: object
  additionalProperties: false
  required: [name]
  x-exclusive: [[key, key_source, signed_by]]
  properties:
    name: {type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_.-]*$', x-identity: true, description: The name of its files.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    uris: {<<: *list, x-private: true, description: Where the repository is.}
    suites: {<<: *list, description: "Its releases, or `./` for a flat repository."}
    components: {<<: *list, description: "Its components, such as `main`."}
    types: {<<: *list, description: "`deb`, the default, and `deb-src`."}
    architectures: {<<: *list, description: The architectures to fetch; by default those that dpkg has.}
    key: {type: string, description: "The text of its armoured public key, which is kept in /etc/apt/keyrings."}
    key_source: {type: string, format: source, description: "A file or a URL that holds the key, armoured or binary."}
    key_sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `key_source`. A URL needs one.}
    signed_by: {type: string, format: path, description: A keyring that is on the system already.}
    trusted: {type: boolean, default: false, description: Has apt accept the repository without any signature.}
  x-example: |
    backports:
      apt_repository:
        name: backports
        uris: https://mirror.example.com/debian
        suites: ${{ facts.os.codename }}-backports
        components: main
        signed_by: /usr/share/keyrings/debian-archive-keyring.gpg

service:
  description: >-
    A systemd unit: a service, a timer, a socket or any other. systemd reads changed unit files first. A trigger
    restarts or reloads a unit that is running, runs a oneshot service, and reaches the running instances of a template.
    A unit that does not stay up fails, with its last log lines.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: The unit or an alias of it. A name without a type is that of a service.}
    status: {type: string, enum: [running, stopped], description: Whether it runs now. A trigger never starts one that is declared `stopped`.}
    enabled: {type: boolean, description: "Whether it starts at boot. For a unit that only names others in `Also=`, whether those do. A static, generated or transient unit satisfies either value."}
    masked: {type: boolean, description: Whether systemd refuses to start it at all.}
    on_change: {type: string, enum: [restart, reload], default: restart, description: What a trigger does unless it names an action. A unit that cannot reload is restarted.}
    validate:
      type: array
      minItems: 1
      items: {type: string}
      description: "A command that is run before each start, restart or reload. If it fails, the unit is left alone and the trigger stays owed."
    settle: {type: string, format: duration, description: "How long it must stay up after a start or a reload: 1s for a service, and otherwise 0s."}
  x-example: |
    nginx:
      service: {name: nginx, status: running, enabled: true, on_change: reload, validate: [nginx, -t]}

user:
  description: >-
    A user, read through the name service and changed with the system's own tools. A user from a directory can be
    checked, and added to local groups.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: &name {type: string, minLength: 1, x-identity: true, description: Its name.}
    state: *state
    uid: {<<: &id {type: integer, minimum: 0, maximum: 2147483647}, description: Its number. Changing it also gives the files in the home to the new one.}
    group: {type: string, minLength: 1, description: The primary group. A new user without one gets a group of the same name.}
    groups: {<<: *list, description: Further groups. Other memberships stay.}
    exclusive_groups: {type: boolean, default: false, description: Removes the user from the local groups that `groups` does not list.}
    home: {type: string, format: path, description: The home folder. Changing it moves no files.}
    create_home: {type: boolean, description: "Whether a new user's home is made. By default it is, except for a system user with no `home`."}
    shell: {type: string, minLength: 1, description: The login shell.}
    comment: {type: string, x-private: true, description: The full name.}
    system: {type: boolean, default: false, description: Gives a new user a number from the system's range.}
    password_hash: {type: string, minLength: 1, x-private: true, description: "The hash as /etc/shadow holds it, or `!` for none. No report shows it."}
    remove_home: {type: boolean, default: false, description: "Lets `state: absent` remove the mailbox and the home too, if that is this user's alone."}
  x-example: |
    deploy:
      user: {name: deploy, shell: /bin/bash, groups: [adm]}

group:
  description: A group. Its members are declared by each `user`.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: *name
    state: *state
    gid: {<<: *id, description: Its number.}
    system: {type: boolean, default: false, description: Gives a new group a number from the system's range.}
  x-example: |
    operators:
      group: {name: operators, gid: 2000}

authorized_key:
  description: >-
    Keys in a user's ~/.ssh/authorized_keys. A key is known by its material, so a comment that differs changes nothing.
    Other lines stay as they are.
  type: object
  additionalProperties: false
  required: [user, key]
  properties:
    user: {type: string, minLength: 1, x-identity: true, description: Who the keys log in as.}
    key: {<<: *list, x-identity: true, description: "A public key or several, with or without options in front. Each text is read as an authorized_keys file, so it may hold several lines and comments."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the keys should be there.}
    options:
      <<: *list
      x-private: true
      description: "Each as `NAME` or `NAME=VALUE`, for all the keys. A value is quoted as needed, and `[]` removes all options."
    exclusive: {type: boolean, default: false, description: Removes the user's keys that no resource declares.}
  x-example: |
    backup-key:
      authorized_key:
        user: root
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f backup
        options: [restrict, from=192.0.2.7, command=/usr/local/bin/backup]

cron:
  description: >-
    One job, as the file /etc/cron.d/NAME. Percent signs and backslashes reach the shell as they are written, and what
    cron would ignore is refused. A job that holds a secret is readable only by root.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "The name of its file: letters, digits, `_` and `-`."}
    state: *state
    schedule: {type: string, description: "Five fields, or a word such as `@daily` or `@reboot`."}
    command:
      type: [array, string]
      format: shell
      minItems: 1
      items: {type: string}
      x-private: true
      description: "A program and its arguments, or one line for the shell, which may not hold an expression."
    user: {type: string, minLength: 1, default: root, description: Who it runs as.}
    env: {type: object, x-private: true, additionalProperties: {type: string}, description: "All its variables, such as `MAILTO`. Without `PATH`, cron looks only in /usr/bin and /bin."}
  x-example: |
    backup:
      cron:
        name: backup
        schedule: 30 2 * * *
        command: tar -czf /var/backups/etc-$(date +%F).tgz /etc

sysctl:
  description: >-
    A kernel parameter, now and at boot. Unless the files in sysctl.d give it that value already, it gets one of its
    own there: /etc/sysctl.d/99-trueup-NAME.conf, or 99-trueup.late-NAME.conf if it must be set after another.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "The parameter, with dots or slashes."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes its file, and leaves the live value."}
    value: {type: string, description: "The value, with spaces between several numbers. It is compared as the kernel reads it, so `0x10` is `16`."}
    persistent: {type: boolean, default: true, description: "`false` manages only the live value."}
  x-example: |
    forwarding:
      sysctl: {name: net.ipv4.ip_forward, value: "1"}

git:
  description: >-
    A checkout of a repository. A plan asks the remote what `ref` names, and fetches nothing. Local changes and commits
    are never discarded without `force`. git, 2.31 or later, runs as the checkout's owner. Submodules are left alone.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    repo: {type: string, minLength: 1, x-private: true, description: A URL or a path. Credentials in an http or https URL are not stored in the checkout.}
    path: {type: string, format: path, x-identity: true, description: "The folder, which is made if it is missing."}
    state: *state
    ref: {type: string, minLength: 1, description: "A branch, a tag or a commit; by default the remote's default branch. A whole commit id needs no request once it is there."}
    user: {type: string, minLength: 1, description: Who owns the checkout.}
    force: {type: boolean, default: false, description: "Discards local commits and changes to tracked files, and with `state: absent` all else. Otherwise untracked files stay, unless they are in the way."}
  x-outputs:
    commit: The id of the commit that is checked out.
  x-example: |
    site:
      git: {repo: "https://example.com/site.git", path: /srv/site, ref: v1.4}
