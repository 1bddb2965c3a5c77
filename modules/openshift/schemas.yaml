openshift.imagestream:
  description: >-
    An OpenShift image stream, with tags that are imported from registries and tags that point to other tags. A plan
    looks each source up without importing it, so it shows which tag would move to which digest.
  type: object
  additionalProperties: false
  required: [name]
  x-connection: kubernetes
  properties:
    connection: {type: string, format: connection, x-identity: true, description: The cluster; by default the one that kubectl would use.}
    namespace: {type: string, pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$', x-identity: true, description: The project; by default that of the context.}
    name: {type: string, pattern: '^[a-z0-9]+([._-]+[a-z0-9]+)*$', x-identity: true, description: The stream.}
    repository: {type: string, minLength: 1, description: "Import every tag of this repository, other than those that hold signatures. Entries of `tags` win over them."}
    exclude: {type: array, items: {type: string, format: regex}, description: "RE2 patterns of tags that `repository` and `refresh_existing` leave out, and `purge` spares."}
    tags:
      type: object
      description: >-
        Tags by name. Each has a `source` (an image) or `points_to` (another tag of the stream); with neither, it is
        imported again from the source that it has. An imported tag may have its own `scheduled`, `reference_policy`,
        `import_mode`, `insecure` and `update`.
      additionalProperties:
        type: object
        additionalProperties: false
        x-exclusive: [[source, points_to]]
        properties:
          source: {type: string, minLength: 1, description: The image to import.}
          points_to: {type: string, minLength: 1, description: Another tag of this stream.}
          <<: &policy
            scheduled: {type: boolean, description: Whether the cluster imports the tags again from time to time.}
            reference_policy: {type: string, enum: [source, local], description: Whether pods pull from the source or through the cluster's registry.}
            import_mode: {type: string, enum: [legacy, preserve_original], description: Whether a multi-platform image is imported for one platform or whole.}
            insecure: {type: boolean, default: false, description: "Let the cluster reach the source by plain HTTP, or by TLS that it cannot verify."}
            update: {type: string, enum: [follow, never], default: follow, description: "With `never`, a tag that has an image from its source keeps it."}
    <<: *policy
    refresh_existing: {type: boolean, default: false, description: "Also import again the external tags, and the `dockerImageRepository`, that the stream has."}
    allow_source_change: {type: boolean, default: false, description: Allow a tag that exists to get another source.}
    purge: {type: boolean, default: false, description: "Remove the other tags, also those that were pushed and so exist only in the status."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the stream should be there.}
  x-outputs:
    digests: The digest of each tag of the stream.
  x-example: |
    postgres-stream:
      openshift.imagestream:
        namespace: shop
        name: postgres
        import_mode: preserve_original
        tags:
          "16": {source: "registry.example/library/postgres:16", scheduled: true}
          stable: {points_to: "16"}
