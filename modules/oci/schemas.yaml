oci.image:
  description: >-
    A copy of one image, with its digest, its platforms and its signatures. The tag is written last, so a copy that is
    cut short leaves the old image whole.
  type: object
  additionalProperties: false
  required: [target]
  x-connection: registry
  properties:
    source: {type: string, minLength: 1, description: "The image to copy: `REPOSITORY[:TAG][@DIGEST]` or `layout:PATH[:TAG]`. Required unless the target is `absent`."}
    target: {type: string, minLength: 1, x-identity: true, description: "Where it goes: `REPOSITORY[:TAG]` or `layout:PATH[:TAG]`. The default tag is `latest`."}
    platforms: &platforms {type: [array, string], minItems: 1, items: {type: string}, description: "Copy only these, each as `OS/ARCH[/VARIANT]`. An index that loses a platform gets a digest of its own."}
    update: &update {type: string, enum: [follow, never], default: follow, description: "With `never`, a tag that the target has is left where it is."}
    referrers: &referrers {type: boolean, default: true, description: "Whether signatures, attestations and other referrers follow their image."}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the tag should be there.}
  x-outputs: &outputs
    digest: The digest that the tag names.
    ref: "The repository and that digest, as `REPOSITORY@DIGEST`."
  x-example: |
    proxy-image:
      oci.image:
        source: upstream.example/library/nginx:1.27
        target: registry.example/mirror/nginx:1.27
        platforms: [linux/amd64, linux/arm64]

oci.repository:
  description: A mirror of a repository's tags, or of a selection of them. Each is copied as `oci.image` copies one.
  type: object
  additionalProperties: false
  required: [target]
  x-connection: registry
  properties:
    source: {type: string, minLength: 1, description: "The repository to copy, or `layout:PATH`. Required unless the target is `absent`."}
    target: {type: string, minLength: 1, x-identity: true, description: "The repository to copy to, or `layout:PATH`."}
    tags:
      type: object
      additionalProperties: false
      description: Which tags to copy; by default all. A tag must pass every test that is given.
      properties:
        match: {<<: &patterns {type: [array, string], minItems: 1, minLength: 1, items: {type: string, minLength: 1}}, description: "RE2 patterns, one of which the tag must hold. Anchor them with `^` and `$`."}
        exclude: {<<: *patterns, description: Patterns that the tag must not hold.}
        semver: {type: string, minLength: 1, description: "A range of versions, such as `>=1.25 <2` or `~1.27`."}
        latest: {type: integer, minimum: 1, description: "Only this many, the newest by version. Pre-releases count only if `semver` admits them, or no release passes."}
    platforms: *platforms
    update: *update
    referrers: *referrers
    purge: {type: boolean, default: false, description: Remove the target's tags that are no longer selected.}
    keep: {<<: *patterns, description: Patterns of tags that are never removed.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes the target's tags that pass `match`, `exclude` and `semver`."}
  x-outputs:
    digests: The digest of each selected tag in the target.
  x-example: |
    postgres-mirror:
      oci.repository:
        source: upstream.example/library/postgres
        target: registry.example/mirror/postgres
        tags: {match: '^\d+\.\d+$', semver: ">=16", latest: 5}
        purge: true

oci.tag:
  description: One more name for an image in the same repository. It may point to a tag that another resource is still to write.
  type: object
  additionalProperties: false
  required: [repository, tag]
  x-connection: registry
  properties:
    repository: {type: string, minLength: 1, x-identity: true, description: "The repository, or `layout:PATH`."}
    tag: {type: string, minLength: 1, x-identity: true, description: The tag to manage.}
    points_to: {type: string, minLength: 1, description: "A tag or a digest. Required unless the tag is `absent`."}
    state: *state
  x-outputs: *outputs
  x-example: |
    proxy-stable:
      oci.tag: {repository: registry.example/mirror/nginx, tag: stable, points_to: "1.27"}

registry:
  description: How to reach one registry. It serves every reference to its host; no resource names it.
  type: object
  additionalProperties: false
  required: [host]
  dependentRequired: {username: [password], password: [username], cert: [key], key: [cert]}
  properties:
    host: {type: string, pattern: '^[^/\s]+$', description: "The host, with its port if references have one, and with no scheme."}
    username: {type: string, minLength: 1, description: The account. Without one the Docker and Podman logins are used.}
    password: {type: string, minLength: 1, x-private: true, description: Its password or token.}
    ca: {type: string, format: path, description: A PEM file of authorities to trust beside the system's.}
    cert: {type: string, format: path, description: A PEM client certificate.}
    key: {type: string, format: path, x-private: true, description: Its key.}
    insecure: {type: boolean, default: false, description: "Allow plain HTTP, and TLS that cannot be verified."}
    concurrency: {type: integer, minimum: 1, maximum: 256, default: 16, description: The most requests at a time. An answer of 429 lowers it.}
  x-example: |
    connections:
      internal:
        registry: {host: registry.example, ca: internal-ca.pem}
