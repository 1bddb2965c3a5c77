connection:
  description: >-
    An LXD or Incus server: a socket, a remote of the lxc or the incus client, or an address. A resource that names no
    connection uses the default one, and failing that this host's daemon. TLS is always verified: by `server_cert`,
    by `server_fingerprint`, by the fingerprint in `token`, or else by the system's authorities.
  <<: &server
    type: object
    additionalProperties: false
    x-exclusive: [[socket, remote, address], [server_cert, server_fingerprint], [token, password]]
    dependentRequired: {cert: [key], key: [cert]}
  properties: &server-fields
    product:
      type: string
      enum: [lxd, incus]
      x-identity: true
      description: Whose daemon, remotes and client certificate are meant. By default LXD's are looked for first.
    socket: {type: string, format: path, x-identity: true, description: The daemon's socket.}
    remote: {type: string, minLength: 1, x-identity: true, description: A remote in the client's configuration.}
    address: {type: string, minLength: 1, x-identity: true, description: "`https://HOST:PORT`. The port defaults to 8443."}
    cert: {type: string, format: path, description: The client's certificate; by default that of lxc or incus.}
    key: {type: string, format: path, x-private: true, description: The client's key.}
    server_cert: {type: string, format: path, description: The server's certificate.}
    server_fingerprint: {type: string, pattern: "^([0-9a-fA-F]{2}:?){32}$", description: The SHA-256 fingerprint of the server's certificate.}
    token: {type: string, minLength: 1, x-private: true, description: "A trust token, with which an apply enrols `cert` if the server does not trust it yet."}
    password: {type: string, minLength: 1, x-private: true, description: "The server's trust password, likewise."}
  x-example: |
    connections:
      edge:
        lxd: {address: "https://edge.example:8443", cert: client.crt, key: client.key, server_cert: edge.crt}

connection.incus:
  description: "Short for an `lxd` connection with `product: incus`. With no fields it is this host's Incus, also beside an LXD."
  <<: *server
  x-stands-for: {type: lxd, with: {product: incus}}
  properties: *server-fields
  x-example: |
    connections:
      here: {default: true, incus: {}}

lxd.server:
  description: >-
    The server's configuration. A value that the server never shows again, such as `core.trust_password`, is compared
    with a salted hash in the state directory, and set again if there is none.
  <<: &kind {type: object, additionalProperties: false, x-connection: lxd}
  properties:
    connection: &connection {type: string, format: connection, x-identity: true, description: "The server; by default the default connection, or the local socket."}
    project: &unused {type: string, minLength: 1, x-identity: true, description: "Has no effect: this belongs to the whole server."}
    config: &config
      type: [object, array]
      x-private: true
      additionalProperties: &value {type: [string, "null"]}
      items:
        type: object
        additionalProperties: false
        required: [key]
        properties: {key: {type: string, minLength: 1}, value: *value}
      description: "Keys and their values, or a list of `{key, value}`. `null` removes a key."
    exclusive: &inexact {type: boolean, default: false, description: "Removes the keys that `config` does not declare, except LXD's own."}
  x-example: |
    server:
      lxd.server:
        config:
          core.https_address: ":8443"

lxd.trust:
  description: A client that the server trusts. If the name is there with another certificate, that one is replaced.
  <<: *kind
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: The client's name.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    certificate: {type: string, minLength: 1, description: "The client's certificate: a path, or the PEM text."}
    projects: {type: array, items: {type: string}, description: Restricts the client to these projects.}
    restricted: {type: boolean, description: "`false` lifts a restriction."}
    connection: *connection
    project: *unused
  x-example: |
    ci-client:
      lxd.trust: {name: ci, certificate: ci.crt, projects: [staging]}

lxd.project:
  description: A project. Only an empty one can be removed.
  <<: *kind
  required: [name]
  properties:
    name: &name {type: string, minLength: 1, x-identity: true, description: Its name.}
    state: *state
    description: &description {type: string, x-private: true, description: Its description.}
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *unused
  x-example: |
    staging:
      lxd.project:
        name: staging
        config: {features.images: false}

lxd.storage_pool:
  description: A storage pool. In a cluster it is made on every member. Its driver and its source cannot change.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    driver: {type: string, minLength: 1, description: "Such as `dir`, `zfs`, `btrfs` or `lvm`. A new pool is `dir`."}
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *unused
  x-example: |
    pool:
      lxd.storage_pool:
        name: default
        driver: zfs
        config: {size: 50GiB}

lxd.network:
  description: A managed network. In a cluster it is made on every member. An address of `auto` is satisfied by the one that LXD chose.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    type: {type: string, minLength: 1, description: "Such as `bridge`, `macvlan` or `ovn`. A new network is a `bridge`."}
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: &project {type: string, minLength: 1, default: default, x-identity: true, description: The project that it is in.}
  x-example: |
    bridge:
      lxd.network:
        name: lxdbr0
        config: {ipv4.address: 192.0.2.1/24, ipv4.nat: true, ipv6.address: none}

lxd.volume:
  description: A custom storage volume. `source` and `moved_from` say what a new one starts out as, and do nothing to one that exists.
  <<: *kind
  x-exclusive: [[source, moved_from]]
  required: [name, pool]
  properties:
    name: *name
    pool: {type: string, minLength: 1, x-identity: true, description: The storage pool that holds it.}
    state: *state
    type: {type: string, enum: [filesystem, block], description: What it holds. A new volume is a `filesystem`.}
    target: {type: string, minLength: 1, x-identity: true, description: The member of a cluster that holds it. Each member may hold one of a name.}
    source:
      type: object
      additionalProperties: false
      required: [copy]
      properties:
        copy: {type: string, minLength: 1, description: The name of the original.}
        pool: {type: string, minLength: 1, description: "Its pool, if that is another."}
        target: {type: string, minLength: 1, description: "Its member of a cluster, if several hold one of the name."}
        connection: &original-connection {type: string, format: connection, description: "The server of the original, if that is another."}
        project: &original-project {type: string, minLength: 1, description: "The project of the original, if that is another."}
      description: "Makes it a copy of another volume, with the snapshots: `{copy, pool, connection, project}`."
    moved_from:
      type: string
      format: connection
      description: >-
        The connection of a server that has it under the same names. It is copied from there, and again when an instance
        moves with it. The original stays.
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-example: |
    data:
      lxd.volume: {name: data, pool: default}

lxd.profile:
  description: A profile. `config` and `devices` are exact when they are given.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    description: *description
    config: *config
    devices: &devices
      type: object
      x-private: true
      additionalProperties: {type: [object, "null"], additionalProperties: *value}
      description: Devices by name. `null` removes a device or one of its fields.
    exclusive: &exact
      type: boolean
      description: >-
        Left out, undeclared keys and devices are removed, except LXD's own keys, `security.protection.*` and disks.
        `true` also detaches undeclared disks other than the root. `false` touches only what is declared.
    connection: *connection
    project: *project
  x-example: |
    default-profile:
      lxd.profile:
        name: default
        devices:
          root: {type: disk, path: /, pool: default}
          eth0: {type: nic, network: lxdbr0}

lxd.image:
  description: >-
    An image and its aliases. When the source holds a new image, that is imported and each alias is then repointed in
    one update; the old image stays. A removal by `aliases` spares an image that has other aliases too. A trigger
    publishes an image from an instance again.
  <<: *kind
  properties:
    aliases:
      type: array
      x-identity: true
      items:
        type: [string, object]
        minLength: 1
        additionalProperties: false
        required: [name]
        properties: {name: {type: string, minLength: 1}, description: {type: string}}
      description: "Names, or `{name, description}`."
    state: *state
    fingerprint: {type: string, pattern: "^[0-9a-f]{12,64}$", x-identity: true, description: "Pins the image. While the server has it, the source is not asked."}
    source:
      type: object
      additionalProperties: false
      x-private: true
      x-exclusive: [[file, url, simplestreams, server, image, instance]]
      dependentRequired:
        rootfs: [file]
        certificate: [simplestreams]
        server: [protocol, alias]
        protocol: [server]
        connection: [image]
        project: [image]
        snapshot: [instance]
        allow_restart: [instance]
      properties:
        file: {type: string, format: path, description: "An image's tarball, or with `rootfs` its metadata."}
        rootfs: {type: string, format: path, description: The root file system of a split image.}
        url: {type: string, description: "A URL that answers with LXD-Image-URL and LXD-Image-Hash, or a tarball whose sha256 is `fingerprint`."}
        simplestreams: {type: string, description: The URL of a simplestreams server.}
        server: {type: string, description: "The URL of an OCI registry, such as `https://docker.io`."}
        protocol: {type: string, enum: [oci], description: What `server` speaks.}
        alias: {type: string, description: "The image's alias there; in an OCI registry `NAME`, `NAME:TAG` or `NAME@DIGEST`."}
        certificate: &certificate {type: string, description: "That server's certificate, if no authority has signed it: a path, or the PEM text."}
        type: &type {type: string, enum: [container, virtual-machine], description: Whether it is a container or a virtual machine.}
        connection: {type: string, format: connection, description: Another LXD server.}
        project: {type: string, description: The project there.}
        image: {type: string, description: The image's alias or fingerprint there.}
        instance: {type: string, minLength: 1, description: "An instance of the same project, which is published."}
        snapshot: {type: string, minLength: 1, description: "A snapshot of that instance, which is published in its place."}
        allow_restart: {type: boolean, default: false, description: Lets the instance be stopped while it is published.}
      description: >-
        Where it comes from: `{file, rootfs}`, `{url}`, `{simplestreams, alias}`, `{server, protocol, alias}`, `{connection, image}`
        or `{instance, snapshot}`.
    public: {type: boolean, description: Whether untrusted clients may download it.}
    auto_update: {type: boolean, description: Whether LXD refreshes it from its source by itself.}
    connection: *connection
    project: *project
  x-outputs:
    fingerprint: The image's fingerprint.
  x-example: |
    debian:
      lxd.image:
        aliases: [debian]
        source: {simplestreams: "https://images.lxd.canonical.com", alias: debian/12}

lxd.instance:
  description: >-
    A container or a virtual machine. `config` and `devices` are exact when they are given. It is replaced only with
    `rebuild`. A trigger restarts it, if it is running.
  <<: *kind
  required: [name]
  x-exclusive: [[image, source]]
  properties:
    name: *name
    state: *state
    image: {type: string, minLength: 1, description: "An alias or a fingerprint on the server, or `REMOTE:ALIAS` for a remote of lxc or incus."}
    source:
      type: object
      additionalProperties: false
      x-exclusive: [[alias, fingerprint, properties, copy, none]]
      dependentRequired: {connection: [copy], project: [copy]}
      properties:
        alias: {type: string, minLength: 1, description: An image's alias.}
        fingerprint: {type: string, pattern: "^[0-9a-f]{12,64}$", description: An image's fingerprint.}
        server: {type: string, description: The URL of a public image server or an OCI registry that has it.}
        protocol: {type: string, enum: [simplestreams, lxd, incus, oci], default: simplestreams, description: What that server speaks.}
        certificate: *certificate
        properties: {type: object, minProperties: 1, additionalProperties: {type: string}, description: The newest image with these properties.}
        copy: {type: string, minLength: 1, description: "An instance, or `INSTANCE/SNAPSHOT`, which is copied without its snapshots."}
        connection: *original-connection
        project: *original-project
        none: {type: boolean, description: An empty instance.}
      description: "In place of `image`: `{alias, server, protocol}`, `{fingerprint}`, `{properties}`, `{copy, connection, project}` or `{none: true}`."
    type: *type
    architecture: {type: string, description: Such as `x86_64`; by default that of the image.}
    ephemeral: {type: boolean, description: Whether LXD deletes it when it stops.}
    profiles: {type: array, items: {type: string, minLength: 1}, description: "Its profiles, in order. A new instance gets those of its image, usually `default`."}
    description: *description
    config: *config
    devices: *devices
    exclusive: *exact
    status: {type: string, enum: [running, stopped, frozen], description: A new instance runs unless told otherwise.}
    stop_timeout: &stop_timeout {type: string, format: duration, default: 30s, description: How long it has to shut down.}
    force_stop: &force_stop {type: boolean, default: false, description: "Kills it: after `stop_timeout` if that is given, else at once."}
    wait_for: &wait_for
      type: array
      items: {type: string, enum: [address, ipv4, ipv6, exec, cloud-init]}
      description: "What to wait for after a start: one or more of `address`, `ipv4`, `ipv6`, `exec` and `cloud-init`."
    wait_timeout: &wait_timeout {type: string, format: duration, default: 5m, description: The limit of that wait.}
    allow_restart: {type: boolean, default: false, description: Lets it be stopped and started for a change that LXD cannot make while it runs.}
    renamed_from: {type: string, minLength: 1, description: Its former name.}
    moved_from: {type: string, format: connection, description: The connection of the server that it is moved from.}
    target: {type: string, minLength: 1, description: "The member of a cluster that it is on, or `@GROUP`."}
    rebuild: {type: boolean, default: false, description: "Replaces it, data and snapshots included, when its declared source changes."}
    connection: *connection
    project: *project
  x-outputs:
    status: "`running`, `stopped` or `frozen`."
    location: The member of the cluster that it is on.
    ipv4: Its first global IPv4 address, or empty.
    ipv6: Its first global IPv6 address, or empty.
    usage: "Bytes: `memory`, `disk`, `network.received` and `network.sent`."
  x-example: |
    web:
      lxd.instance:
        name: web
        image: debian
        config: {limits.cpu: 2, boot.autostart: true}
        wait_for: address

lxd.snapshot:
  description: >-
    A named snapshot, which is taken once and never overwritten; or, with no `name`, timestamped ones, taken `every` so
    often and at each trigger. It rotates only its own, and only after the new one has been taken.
  <<: *kind
  required: [instance]
  x-exclusive: [[name, every], [name, keep], [name, prefix]]
  properties:
    instance: &instance {type: string, minLength: 1, x-identity: true, description: The instance's name.}
    name: *name
    state: *state
    every: {type: string, format: duration, description: A new one is taken when the newest is this old.}
    keep: {type: integer, minimum: 1, description: How many are kept; by default all.}
    prefix: {type: string, minLength: 1, x-identity: true, description: What their names start with; by default `trueup-` and the resource's id.}
    connection: *connection
    project: *project
  x-outputs:
    name: The name of its newest snapshot, or empty.
  x-example: |
    nightly:
      lxd.snapshot: {instance: web, every: 1d, keep: 7}

lxd.restart:
  description: A restart after a change inside an instance, which the instance itself cannot watch. A stopped instance stays stopped.
  <<: *kind
  required: [instance]
  properties:
    instance: *instance
    always: &always {type: boolean, default: false, description: "Does it in each run, without a trigger. That is for `trueup ensure`."}
    stop_timeout: *stop_timeout
    force_stop: *force_stop
    wait_for: *wait_for
    wait_timeout: *wait_timeout
    connection: *connection
    project: *project
  x-example: |
    web-fstab:
      lxd.file: {instance: web, path: /etc/fstab, source: fstab}
    web-restart:
      lxd.restart: {instance: web}
      watch: [web-fstab]

lxd.restore:
  description: >-
    Takes an instance back to a snapshot when it is triggered, and so discards all that has been written to its root disk
    since. Its keys, devices and profiles become the snapshot's. A running instance is stopped by force, and started again.
  <<: *kind
  required: [instance, snapshot]
  properties:
    instance: *instance
    snapshot: {type: string, minLength: 1, description: The snapshot's name.}
    always: *always
    wait_for: *wait_for
    wait_timeout: *wait_timeout
    connection: *connection
    project: *project
  x-example: |
    clean:
      lxd.snapshot: {instance: sandbox, name: clean}
    test-round:
      file: {path: test-round, content: "1\n"}
    reset:
      lxd.restore: {instance: sandbox, snapshot: clean}
      watch: [test-round]

lxd.backup:
  description: >-
    A file on this host from which `lxc import` or `incus import` makes an instance again, or `storage volume import` a volume.
    It is written if it is missing, and again at each trigger. It has the mode 0600, takes the place of the last one only once it is
    whole, and is never pruned. Nothing stays on the server.
  <<: *kind
  required: [path]
  x-exclusive: [[instance, volume]]
  dependentRequired: {volume: [pool], pool: [volume], target: [volume]}
  properties:
    instance: *instance
    volume: {type: string, minLength: 1, x-identity: true, description: "A custom volume, in place of an instance."}
    pool: {type: string, minLength: 1, x-identity: true, description: The storage pool that holds the volume.}
    target: {type: string, minLength: 1, description: "The volume's member of a cluster, if several hold one of the name."}
    path: {type: string, format: path, x-identity: true, description: The file. Its folder must exist.}
    every: {type: string, format: duration, description: It is written again when the file is this old.}
    always: *always
    snapshots: {type: boolean, default: true, description: Whether it holds the snapshots too.}
    compression: {type: string, enum: [none, gzip, bzip2, xz, zstd], description: "By default the server's choice, which is usually `gzip`."}
    connection: *connection
    project: *project
  x-example: |
    data-backup:
      lxd.backup: {volume: data, pool: default, path: data.tar.gz, every: 1d}

lxd.file:
  description: >-
    A file or a tree inside an instance, compared by content. A file is replaced atomically, and keeps the mode and
    owner that are not declared. A link at `path` is followed. Copying a tree removes nothing.
  <<: *kind
  required: [instance, path]
  x-exclusive: [[content, source, template]]
  properties:
    instance: *instance
    path: {type: string, pattern: "^/", x-identity: true, description: An absolute path in the instance.}
    state: *state
    content: {type: string, x-private: true, description: "The text. With no content declared, a missing file is created empty."}
    source: {type: string, format: source, x-private: true, description: "A file or a folder on this host, or an http or https URL."}
    sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `source`. A URL needs one.}
    template: {type: string, format: template, description: A template file to render.}
    vars: {type: object, description: More variables for the template.}
    mode: &mode
      type: string
      format: chmod
      description: >-
        Permissions, octal or symbolic, of every file that is copied. A new file is 0644, or 0600 if it holds a secret; a copy keeps
        its source's executable bit, and is never more readable than its source.
    uid: {type: integer, minimum: 0, maximum: 4294967294, description: The owner's number in the instance.}
    gid: {type: integer, minimum: 0, maximum: 4294967294, description: The group's number in the instance.}
    parents: &parents {type: boolean, default: false, description: "Makes the missing folders above `path`, with mode 0755."}
    overwrite: &overwrite {type: boolean, default: true, description: "`false` writes only a file that is missing."}
    connection: *connection
    project: *project
  x-example: |
    web-motd:
      lxd.file: {instance: web, path: /etc/motd, content: "Managed by trueup.\n"}

lxd.fetch:
  description: A copy on this host of a file inside an instance. It is written as `file` writes.
  <<: *kind
  required: [instance, source, path]
  properties:
    instance: *instance
    source: {type: string, pattern: "^/", description: An absolute path in the instance.}
    path: {type: string, format: path, x-identity: true, description: Where the copy is.}
    state: *state
    mode: *mode
    owner: {type: string, minLength: 1, description: A user of this host.}
    group: {type: string, minLength: 1, description: A group of this host.}
    parents: *parents
    overwrite: *overwrite
    connection: *connection
    project: *project
  x-example: |
    web-host-key:
      lxd.fetch: {instance: web, source: /etc/ssh/ssh_host_ed25519_key.pub, path: keys/web.pub, parents: true}

lxd.command:
  description: A program to run inside an instance, with the guards and triggers of `command`.
  <<: *kind
  required: [instance, run]
  properties:
    instance: *instance
    run: {<<: &script {type: [array, string], format: shell, minItems: 1, minLength: 1, items: {type: string}}, description: "A program and its arguments, or text for `sh -c`."}
    creates: {type: string, pattern: "^/", description: A path in the instance; the command runs only while it is missing.}
    affects:
      type: array
      items: {type: string, pattern: "^/"}
      description: The only paths in the instance that it changes beside `creates`, as for `command`.
    unless: {<<: *script, description: A guard that must fail.}
    only_if: {<<: *script, description: A guard that must succeed.}
    always: {type: boolean, default: false, description: Runs it without a trigger whenever its guards allow.}
    cwd: {type: string, pattern: "^/", description: The folder to run in; by default the user's home.}
    env: {type: object, x-private: true, additionalProperties: {type: string}, description: Environment variables of the command and its guards.}
    user: {type: string, minLength: 1, description: "A name in the instance's /etc/passwd, or a number. It gets that user's primary group and home."}
    stdin: {type: string, x-private: true, description: What the command reads.}
    connection: *connection
    project: *project
  x-outputs:
    stdout: Its standard output, up to 16 MiB, without the line ending of a single line.
    stderr: Its standard error, likewise.
    exit_code: Its exit code.
  x-example: |
    web-nginx:
      lxd.command:
        instance: web
        run: apt-get update && apt-get install -y nginx
        creates: /usr/sbin/nginx
