user:
  description: >-
    A user, read through the name service and changed with the system's own tools. A user from a directory can be
    checked, and added to local groups.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: &name {type: string, minLength: 1, x-identity: true, description: Its name.}
    state: &state {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    uid: {<<: &id {type: integer, minimum: 0, maximum: 2147483647}, description: Its number. Changing it also gives the files in the home to the new one.}
    group: {type: string, minLength: 1, description: The primary group. A new user without one gets a group of the same name.}
    groups: {type: [array, string], items: {type: string}, description: Further groups. Other memberships stay.}
    exclusive_groups: {type: boolean, default: false, description: Removes the user from the local groups that `groups` does not list.}
    home: {type: string, format: path, description: The home folder. Changing it moves no files.}
    create_home: {type: boolean, description: "Whether a new user's home is made. By default it is, except for a system user with no `home`."}
    shell: {type: string, minLength: 1, description: The login shell.}
    comment: {type: string, x-private: true, description: The full name.}
    system: {type: boolean, default: false, description: Gives a new user a number from the system's range.}
    password_hash: {type: string, minLength: 1, x-private: true, description: "The hash as /etc/shadow holds it, or `!` for none. No report shows it."}
    locked: {type: boolean, description: "Whether the password is locked, by a `!` in front of its hash. Keys still log in; `expires` stops those too. Unlocking a user who has no password leaves `*`, which matches none."}
    expires: {type: string, minLength: 1, description: "The day from which the account cannot be used, as in `2030-12-31`, or `never`."}
    password_min_days: {<<: &days {type: integer, minimum: -1, maximum: 2147483647}, description: "The days before a new password may be changed again. Here and below, -1 means no limit."}
    password_max_days: {<<: *days, description: The days after which a password must be changed.}
    password_warn_days: {<<: *days, description: "The days before that, in which a login warns of it."}
    password_inactive_days: {<<: *days, description: "The days after that, in which a login can still change it."}
    linger: {type: boolean, description: "Whether the user's own service manager runs from boot on, without a login. A `service` with a `user` needs that."}
    remove_home: {type: boolean, default: false, description: "Lets `state: absent` remove the mailbox and the home too, if that is this user's alone."}
  x-example: |
    deploy:
      user: {name: deploy, shell: /bin/bash, groups: [adm]}

group:
  description: A group. Its members are declared by each `user`.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: *name
    state: *state
    gid: {<<: *id, description: Its number.}
    system: {type: boolean, default: false, description: Gives a new group a number from the system's range.}
  x-example: |
    operators:
      group: {name: operators, gid: 2000}
