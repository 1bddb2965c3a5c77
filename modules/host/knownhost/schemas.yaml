known_host:
  description: >-
    The keys by which ssh knows a server. It finds the name in lists and in hashed entries, and replaces an older key of
    the same type. Other names, other types, `@cert-authority` and `@revoked` entries, and all other bytes stay as they are.
  type: object
  additionalProperties: false
  required: [name]
  x-exclusive: [[user, path]]
  properties:
    name: {type: [array, string], minItems: 1, items: {type: string}, x-identity: true, description: "The server's name or address, or several. A pattern such as `*.example.com` means the entry with just that pattern."}
    port: {type: integer, minimum: 1, maximum: 65535, default: 22, x-identity: true, description: The port that it listens on.}
    key: {type: [array, string], minItems: 1, items: {type: string}, description: "A public key or several, each as in a `.pub` file or as `ssh-keyscan` prints it. One may start with `@cert-authority` or `@revoked`."}
    user: {type: string, minLength: 1, x-identity: true, description: Has it go into this user's ~/.ssh/known_hosts.}
    path: {type: string, format: path, default: /etc/ssh/ssh_known_hosts, x-identity: true, description: The file.}
    hash: {type: boolean, default: false, description: Hashes the name in a new entry. One that replaces a hashed entry is always hashed.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes the `key`, or without one all the server's keys that have no marker."}
  x-example: |
    git-server:
      known_host:
        name: git.example.com
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
