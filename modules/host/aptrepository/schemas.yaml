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
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    uris: {<<: &list {type: [array, string], items: {type: string}}, x-private: true, description: Where the repository is.}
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
