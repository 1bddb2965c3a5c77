dnf_repository:
  description: >-
    A repository of dnf's, as a section of a file in /etc/yum.repos.d. With an address it is the whole section, and comes
    before all packages. Without one it changes only the declared settings of a repository that some file defines already.
    If dnf cannot use an enabled repository after a change, the resource fails until it can.
  type: object
  additionalProperties: false
  required: [name]
  x-exclusive: [[key, key_source]]
  properties:
    name: {type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_.:-]*$', maxLength: 200, x-identity: true, description: The id of the repository.}
    file: {type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_.:+-]*$', maxLength: 200, x-identity: true, description: "The name of its file, without `.repo`. By default that is `name`, or without an address the file that defines it."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "Whether it should be there. A file goes with its last section."}
    description: {type: string, description: "What dnf calls it in its output; by default `name`."}
    baseurl: {<<: &list {type: [array, string], items: {type: string}}, x-private: true, description: "Its address, or several. dnf fills in `$releasever` and `$basearch`."}
    metalink: {type: string, x-private: true, description: The address of a metalink that lists its mirrors.}
    mirrorlist: {type: string, x-private: true, description: The address of a plain list of its mirrors.}
    enabled: {type: boolean, description: "Whether dnf uses it. With an address the default is true."}
    gpgcheck: {type: boolean, description: "Whether each package must be signed. With an address the default is true."}
    repo_gpgcheck: {type: boolean, description: Whether its index must be signed too.}
    gpgkey: {<<: *list, x-private: true, description: "The URLs of its keys, which dnf imports when it first needs them."}
    key: {type: string, description: "The text of its armoured public key, which is kept in /etc/pki/rpm-gpg and added to `gpgkey`."}
    key_source: {type: string, format: source, description: A file or a URL that holds that text.}
    key_sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `key_source`. A URL needs one.}
    priority: {type: integer, description: "A package comes from the repository with the lowest number that has it. dnf's default is 99."}
    exclude: {<<: *list, description: Names or patterns of packages that are not to come from it.}
    includepkgs: {<<: *list, description: Names or patterns of the only packages that are to come from it.}
    module_hotfixes: {type: boolean, description: Keeps the distribution's modules from hiding its packages.}
    skip_if_unavailable: {type: boolean, description: "`true` accepts a repository that cannot be fetched. `false` has that stop every install."}
    username: {type: string, description: The user for HTTP's basic authentication.}
    password: {type: string, x-private: true, description: "That user's password. The file is then readable only by root."}
    options:
      type: object
      additionalProperties: {type: string}
      x-private: true
      description: "Further settings by dnf's names, such as `sslcacert` or `proxy`."
  x-example: |
    vendor:
      dnf_repository:
        name: vendor
        baseurl: https://packages.example.com/el/$releasever
        gpgkey: https://packages.example.com/signing.asc
        priority: 50
