service:
  description: >-
    A systemd unit: a service, a timer, a socket or any other. systemd reads changed unit files first. A trigger
    restarts or reloads a unit that is running, runs a oneshot service, and reaches the running instances of a template.
    A unit that does not stay up fails, with its last log lines.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: The unit or an alias of it. A name without a type is that of a service.}
    user: {type: string, minLength: 1, x-identity: true, description: "Makes it one of this user's own units, as with `systemctl --user`. Give that `user` `linger: true`."}
    status: {type: string, enum: [running, stopped], description: Whether it runs now. A trigger never starts one that is declared `stopped`.}
    enabled: {type: boolean, description: "Whether it starts at boot. For a unit that only names others in `Also=`, whether those do. A static, generated or transient unit satisfies either value."}
    masked: {type: boolean, description: Whether systemd refuses to start it at all.}
    on_change: {type: string, enum: [restart, reload], default: restart, description: What a trigger does unless it names an action. A unit that cannot reload is restarted.}
    validate:
      type: array
      minItems: 1
      items: {type: string}
      description: "A command that is run before each start, restart or reload, as the `user` if there is one. If it fails, the unit is left alone and the trigger stays owed."
    settle: {type: string, format: duration, description: "How long it must stay up after a start or a reload: 1s for a service, and otherwise 0s."}
  x-example: |
    nginx:
      service: {name: nginx, status: running, enabled: true, on_change: reload, validate: [nginx, -t]}
