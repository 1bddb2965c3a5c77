cron:
  description: >-
    One job, as the file /etc/cron.d/NAME. Percent signs and backslashes reach the shell as they are written, and what
    cron would ignore is refused. A job that holds a secret is readable only by root, and cron does not log its command.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "The name of its file: letters, digits, `_` and `-`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    schedule: {type: string, description: "Five fields, or a word such as `@daily` or `@reboot`."}
    command:
      type: [array, string]
      format: shell
      minItems: 1
      items: {type: string}
      x-private: true
      description: "A program and its arguments, or one line for the shell, which may not hold an expression."
    user: {type: string, minLength: 1, default: root, description: Who it runs as.}
    env: {type: object, x-private: true, additionalProperties: {type: string}, description: "All its variables, such as `MAILTO`. Without `PATH`, cron looks only in /usr/bin and /bin."}
  x-example: |
    backup:
      cron:
        name: backup
        schedule: 30 2 * * *
        command: tar -czf /var/backups/etc-$(date +%F).tgz /etc
