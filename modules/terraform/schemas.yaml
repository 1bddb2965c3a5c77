provider:
  description: >-
    Providers in the cache, ready for an init with the registry down. The plan reads only the cache. Credentials and
    exclusions are those of the CLI configuration.
  type: object
  additionalProperties: false
  x-exclusive: [[source, lock_file], [version, lock_file]]
  properties:
    source:
      type: string
      x-identity: true
      description: "The provider, as [HOST/]NAMESPACE/TYPE. The default host is OpenTofu's registry, or Terraform's if only terraform is installed."
    version: {type: [array, string], x-identity: true, minItems: 1, items: {type: string}, description: "An exact version, or a list of them."}
    lock_file: {type: string, format: path, x-identity: true, description: A lock file. All that it names is cached and checked against its hashes.}
    platforms: {type: array, minItems: 1, items: {type: string}, description: "Platforms such as darwin_arm64; by default this host's, the only one that is also unpacked."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes the zips. Unpacked copies stay until `trueup cache clean`."}
  x-example: |
    aws:
      terraform.provider:
        source: hashicorp/aws
        version: 5.31.0
        platforms: [linux_amd64, darwin_arm64]
    locked:
      terraform.provider: {lock_file: network/.terraform.lock.hcl}

stack:
  description: >-
    A root module, planned and applied through the provider cache. A plan runs the binary's own, and writes nothing in
    the folder. An apply plans again, checks that saved plan against the first, and runs it.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path:
      type: string
      format: path
      x-identity: true
      # A state holds secrets in the clear, and belongs to one machine.
      x-bundled: {without: ["*.tfstate", "*.tfstate.*", .terraform, .git]}
      description: The module's folder.
    workspace: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]*$", x-identity: true, description: "The workspace; by default that of TF_WORKSPACE, else `default`, whichever is selected in the folder."}
    binary: {type: string, minLength: 1, description: "The program, by name or path; by default `tofu`, else `terraform`."}
    vars: {type: object, x-private: true, additionalProperties: true, description: "Input variables, of any type. They outrank `var_files`, and reach the binary in a private file."}
    var_files: {type: array, items: {type: string, format: path}, description: Files of input variables. A later one outranks an earlier one.}
    backend_config: {type: object, x-private: true, additionalProperties: true, description: Settings for the backend. They reach the binary in a private file.}
    env: {type: object, x-private: true, additionalProperties: {type: string}, description: More environment variables.}
    registries: {type: array, items: {type: string}, description: Registries to cache beside the public ones and those of the lock file.}
    init_only: {type: boolean, default: false, description: "Only keeps the folder initialised, for others to plan and apply."}
    allow_destroy: {type: boolean, default: false, description: Lets an apply delete or replace resources. Without it such a plan fails.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` destroys all that the stack manages. Its files stay."}
  x-outputs:
    "*": The stack's own outputs. A sensitive one counts as a secret.
  x-example: |
    network:
      terraform.stack:
        path: network
        vars: {zones: [a, b]}
        backend_config: {key: prod/network}
