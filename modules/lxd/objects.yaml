lxd.network_acl:
  description: >-
    Rules for the traffic of the networks and nics that name it in `security.acls`. `ingress` and `egress` are exact when
    they are given, and the order of rules means nothing.
  <<: &kind {type: object, additionalProperties: false, x-connection: lxd}
  required: [name]
  properties:
    name: &name {type: string, minLength: 1, x-identity: true, description: Its name.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    ingress:
      type: array
      items: &rule
        type: object
        additionalProperties: false
        required: [action]
        properties:
          action: {type: string, enum: [allow, allow-stateless, reject, drop], description: What happens to the traffic.}
          state: {type: string, enum: [enabled, disabled, logged], default: enabled, description: Whether the rule is in force.}
          description: &text {type: string, description: Its description.}
          source: {type: string, description: "Addresses, subnets and ranges, with commas. In an ingress rule also ACLs, `@internal`, `@external` and `@NETWORK/PEER`."}
          destination: {type: string, description: "The same, with the names in an egress rule."}
          protocol: {type: string, enum: [tcp, udp, icmp4, icmp6], description: By default any.}
          source_port: {type: string, description: "Ports and ranges, with commas."}
          destination_port: {type: string, description: "Ports and ranges, with commas."}
          icmp_type: {type: string, description: The number of an ICMP type.}
          icmp_code: {type: string, description: The number of an ICMP code.}
      description: >-
        The rules for what comes in, each `{action, state, description, source, destination, protocol, source_port,
        destination_port, icmp_type, icmp_code}`.
    egress: {type: array, items: *rule, description: The rules for what goes out.}
    renamed_from: &renamed_from {type: string, minLength: 1, description: Its former name.}
    description: &description {type: string, x-private: true, description: Its description.}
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
    exclusive: &inexact {type: boolean, default: false, description: Removes the keys that `config` does not declare.}
    connection: &connection {type: string, format: connection, x-identity: true, description: "The server; by default the default connection, or the local socket."}
    project: &project {type: string, minLength: 1, default: default, x-identity: true, description: The project that it is in.}
  x-example: |
    web-acl:
      lxd.network_acl:
        name: web
        ingress:
          - {action: allow, protocol: tcp, destination_port: "80,443"}
        egress:
          - {action: allow}

lxd.network_zone:
  description: A DNS zone, for the networks that name it in `dns.zone.*`. `records` is exact when it is given.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    records:
      type: array
      x-private: true
      items:
        type: object
        additionalProperties: false
        required: [name]
        properties:
          name: {type: string, minLength: 1, description: Its name within the zone.}
          description: *text
          entries:
            type: array
            items:
              type: object
              additionalProperties: false
              required: [type, value]
              properties:
                type: {type: string, minLength: 1, description: "Such as `A`, `CNAME` or `TXT`."}
                value: {type: string, minLength: 1, description: The value as a zone file has it.}
                ttl: {type: integer, minimum: 0, maximum: 4294967295, description: Seconds; by default the server's 300.}
            description: Its values.
          config: *config
      description: "The records beside those that the server makes for instances, each `{name, description, entries, config}`. An entry is `{type, value, ttl}`."
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-example: |
    zone:
      lxd.network_zone:
        name: lab.example
        records:
          - {name: www, entries: [{type: A, value: 198.51.100.1}]}

lxd.network_forward:
  description: >-
    An outside address whose ports lead into a bridge or an OVN network. `ports` is exact when it is given, and
    `config.target_address` takes all other traffic.
  <<: *kind
  required: [network, listen_address]
  properties:
    network: &network {type: string, minLength: 1, x-identity: true, description: The network's name.}
    listen_address: &listen_address {type: string, minLength: 1, x-identity: true, description: The address that it listens on.}
    state: *state
    ports:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [protocol, listen_port, target_address]
        properties:
          protocol: &protocol {type: string, enum: [tcp, udp], description: The protocol.}
          listen_port: &listen_port {type: string, minLength: 1, description: "Ports and ranges, with commas."}
          target_address: &target_address {type: string, minLength: 1, description: An address in the network.}
          target_port: &target_port {type: string, description: "One port, or one for each that is listened on; by default the same."}
          snat: {type: boolean, description: "Whether what the target sends gets the listening address and port, on an Incus that can."}
          description: *text
      description: "Each is `{protocol, listen_port, target_address, target_port, snat, description}`."
    target: &target {type: string, minLength: 1, x-identity: true, description: The member of a cluster that holds it. Each member may hold one of a name.}
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-example: |
    web-forward:
      lxd.network_forward:
        network: lxdbr0
        listen_address: 198.51.100.1
        ports:
          - {protocol: tcp, listen_port: 80, target_address: 192.0.2.10, target_port: 8080}

lxd.network_load_balancer:
  description: An outside address whose ports lead to several backends in an OVN network. `backends` and `ports` are exact when they are given.
  <<: *kind
  required: [network, listen_address]
  properties:
    network: *network
    listen_address: *listen_address
    state: *state
    backends:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [name, target_address]
        properties:
          name: {type: string, pattern: "^\\S+$", description: The name by which ports lead to it.}
          target_address: *target_address
          target_port: *target_port
          description: *text
      description: "Each is `{name, target_address, target_port, description}`."
    ports:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [protocol, listen_port]
        x-exclusive: [[target_backend, target_pool]]
        properties:
          protocol: *protocol
          listen_port: *listen_port
          target_backend: {type: array, items: {type: string, minLength: 1}, description: The names of backends.}
          target_pool: {type: string, minLength: 1, description: "A load balancer pool, on an LXD that has those."}
          description: *text
      description: "Each is `{protocol, listen_port, target_backend, target_pool, description}`."
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-example: |
    web-balancer:
      lxd.network_load_balancer:
        network: front
        listen_address: 198.51.100.2
        backends:
          - {name: one, target_address: 10.1.0.11}
          - {name: two, target_address: 10.1.0.12}
        ports:
          - {protocol: tcp, listen_port: 80, target_backend: [one, two]}

lxd.network_peer:
  description: One side of a peering between two OVN networks. It carries traffic once the other network has a peer too.
  <<: *kind
  required: [network, name]
  dependentRequired: {target_project: [target_network]}
  properties:
    network: *network
    name: *name
    state: *state
    target_network: {type: string, minLength: 1, description: The other network. A change makes the peer anew.}
    target_project: {type: string, minLength: 1, description: That network's project; by default this one's.}
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-example: |
    front-to-back:
      lxd.network_peer: {network: front, name: back, target_network: back}
    back-to-front:
      lxd.network_peer: {network: back, name: front, target_network: front}

lxd.storage_bucket:
  description: An S3 bucket in a storage pool. Its removal deletes all that it holds.
  <<: *kind
  required: [name, pool]
  properties:
    name: *name
    pool: {type: string, minLength: 1, x-identity: true, description: The storage pool that holds it.}
    state: *state
    target: *target
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *project
  x-outputs:
    s3_url: Its URL, or empty while the server does not serve buckets.
  x-example: |
    assets:
      lxd.storage_bucket: {name: assets, pool: default}

lxd.storage_bucket_key:
  description: Credentials for a bucket. The server chooses those that are not declared.
  <<: *kind
  required: [name, pool, bucket]
  properties:
    name: *name
    pool: {type: string, minLength: 1, x-identity: true, description: The bucket's storage pool.}
    bucket: {type: string, minLength: 1, x-identity: true, description: The bucket's name.}
    state: *state
    role: {type: string, enum: [admin, read-only], description: What it allows. A new key is `read-only`.}
    access-key: {type: string, minLength: 1, x-private: true, description: The S3 access key.}
    secret-key: {type: string, minLength: 1, x-private: true, description: The S3 secret key.}
    target: {type: string, minLength: 1, x-identity: true, description: "The member of a cluster that holds the bucket, if several hold one of its name."}
    description: *description
    connection: *connection
    project: *project
  x-outputs:
    access_key: The S3 access key.
    secret_key: The S3 secret key, which counts as a secret.
  x-example: |
    assets-reader:
      lxd.storage_bucket_key: {name: reader, pool: default, bucket: assets}

lxd.volume_snapshot:
  description: >-
    A named snapshot of a custom volume, which is taken once and never overwritten; or, with no `name`, timestamped ones,
    taken `every` so often and at each trigger. It rotates only its own, and only after the new one has been taken.
  <<: *kind
  required: [pool, volume]
  x-exclusive: [[name, every], [name, keep], [name, prefix]]
  dependentRequired: {renamed_from: [name]}
  properties:
    pool: {type: string, minLength: 1, x-identity: true, description: The volume's storage pool.}
    volume: {type: string, minLength: 1, x-identity: true, description: The volume's name.}
    name: *name
    state: *state
    every: {type: string, format: duration, description: A new one is taken when the newest is this old.}
    keep: {type: integer, minimum: 1, description: How many are kept; by default all.}
    prefix: {type: string, minLength: 1, x-identity: true, description: What their names start with; by default `trueup-` and the resource's id.}
    renamed_from: *renamed_from
    target: {type: string, minLength: 1, x-identity: true, description: "The member of a cluster that holds the volume, if several hold one of its name."}
    connection: *connection
    project: *project
  x-outputs:
    name: The name of its newest snapshot, or empty.
  x-example: |
    data-nightly:
      lxd.volume_snapshot: {pool: default, volume: data, every: 1d, keep: 7}

lxd.cluster_group:
  description: A group of a cluster's members, which an instance's `target` names as `@GROUP`. Each member must stay in some group.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    members: {type: array, items: {type: string, minLength: 1}, description: "All its members, in any order."}
    renamed_from: *renamed_from
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: &unused {type: string, minLength: 1, x-identity: true, description: "Has no effect: this belongs to the whole server."}
  x-example: |
    gpu-group:
      lxd.cluster_group: {name: gpu, members: [m2]}

lxd.image_registry:
  description: >-
    A source from which LXD 7 may pull images: a stream at `config.url`, or another LXD through `config.cluster` and
    `config.source_project`. Images and instances come after it.
  <<: *kind
  required: [name]
  properties:
    name: *name
    state: *state
    renamed_from: *renamed_from
    description: *description
    config: *config
    exclusive: *inexact
    connection: *connection
    project: *unused
  x-example: |
    our-images:
      lxd.image_registry:
        name: ours
        config: {url: "https://images.example"}
