kubernetes.object:
  description: >-
    Objects of a Kubernetes cluster: one that `kind` and `name` say, or all those of some manifests. They are written by
    server-side apply, and a plan shows what the server's dry run would change.
  type: object
  additionalProperties: false
  x-connection: kubernetes
  x-exclusive: [[kind, manifest, content, template, source], [kind, set]]
  properties:
    connection: {type: string, format: connection, x-identity: true, description: The cluster; by default the one that kubectl would use.}
    namespace: {type: string, pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$', x-identity: true, description: The namespace of the objects that name none; by default that of the context.}
    kind: {type: string, pattern: '^[A-Z][A-Za-z0-9]*$', x-identity: true, description: "The kind of a single object, such as `ConfigMap`."}
    name: {type: string, minLength: 1, x-identity: true, description: That object's name.}
    api_version: {type: string, minLength: 1, default: v1, x-identity: true, description: "That object's `apiVersion`, such as `apps/v1`."}
    fields: {type: object, format: data, x-private: true, description: "The rest of that object's manifest, such as `spec`, `data` and `metadata`."}
    manifest: {type: [object, array], items: {type: object}, format: data, x-private: true, description: "A whole manifest, or a list of them."}
    content: {type: string, x-private: true, description: "Manifests as text, in JSON or in YAML with `---` between them."}
    template: {type: string, format: template, description: A template file that gives such text.}
    vars: {type: object, description: More variables for the template.}
    source: {type: string, format: source, x-private: true, description: "A file with such text, which another resource may write, or an http or https URL."}
    sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$", description: The checksum of `source`. A URL needs one.}
    set: {type: string, pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$', x-identity: true, description: "A name for the manifests' objects together, which no other resource of the state has in this `namespace`. `purge` and `--prune` find them by it."}
    purge: {type: boolean, default: false, description: "Removes what the `set` has created and the manifests no longer hold, unless it may hold data. The state needs a `name`."}
    wait: {type: boolean, default: false, description: "Has the apply wait until what it has written is ready, and what it has removed is gone."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "Whether the objects should be there. `absent` with a `set` and no manifests removes all that the set has created."}
  x-example: |
    shop-settings:
      kubernetes.object:
        kind: ConfigMap
        name: settings
        namespace: default
        fields:
          data: {currency: EUR}

kubernetes:
  description: A cluster, and who to be there.
  type: object
  additionalProperties: false
  properties:
    kubeconfig: {type: string, format: path, x-private: true, description: "The file; by default those in `KUBECONFIG`, else `~/.kube/config`, else the pod's service account."}
    context: {type: string, minLength: 1, description: The context; by default the file's current one.}
  x-example: |
    connections:
      production:
        kubernetes: {kubeconfig: ~/.kube/config, context: production}
