schedule:
  description: >-
    A timer that has trueup run a state on this host. It is what `trueup schedule install` writes, and `trueup schedule status`
    shows it. A state may declare the schedule that runs it.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, x-identity: true, description: "Letters, digits, `-` and `_`. The timer is `trueup-NAME.timer`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    paths:
      type: array
      items: &path {type: string, format: source, x-stays: true}
      description: The state's files or folders on this host, or a bundle's `oci://` address.
    every: {type: string, format: duration, default: 5m, description: "The interval. It must divide a minute, an hour or a day; each host has its own offset in it."}
    mode: {type: string, enum: [apply, plan], default: apply, description: "`plan` only watches for drift."}
    backend: {type: string, enum: [systemd, cron], description: By default systemd where it runs.}
    program:
      type: string
      format: path
      x-stays: true
      description: >-
        The trueup to start. By default it is the one that installs the schedule; a host that is pushed to, and has
        none or an older one, gets a copy in `/usr/local/bin`.
    env:
      type: object
      additionalProperties: {type: string}
      description: The run's environment. By default it gets the variables that say where trueup's folders and a registry's login are.
    vars: {type: object, additionalProperties: {type: string}, description: "As `--var`. Every user can read them, so secrets are refused."}
    var_files: {type: array, items: *path, description: As `--var-file`.}
    vault_password_files: {type: array, items: *path, description: As `--vault-password-file`.}
    verify_keys: {type: array, items: {type: string, format: path, x-stays: true}, description: "As `--verify-key`: files on this host with the public keys that may sign the bundle."}
    state_name: {type: string, description: As `--name`.}
    only: {type: array, items: {type: string}, description: As `--only`.}
    tags: {type: array, items: {type: string}, description: As `--tag`.}
    skip_tags: {type: array, items: {type: string}, description: As `--skip-tag`.}
    allow: {type: array, items: {type: string, enum: [create, update, replace, delete, run]}, description: As `--allow`.}
    prune: {type: boolean, default: false, description: As `--prune`.}
    prune_any_vars: {type: boolean, default: false, description: As `--prune-any-vars`.}
    undo_on_failure: {type: boolean, default: false, description: As `--undo-on-failure`.}
    insecure_registry: {type: boolean, default: false, description: As `--insecure-registry`.}
    metrics: {type: string, format: path, x-stays: true, description: The file that gets each run's Prometheus metrics.}
  x-example: |
    converge:
      schedule: {name: site, paths: /srv/state, every: 1m}
