locale:
  description: >-
    A locale that programs can use. Unless a package brings it ready-made, it is generated, and listed in /etc/locale.gen
    where the system has that, so that it outlasts upgrades.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "Such as `en_US.UTF-8`, which is the same as `en_US.utf8`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether it should be there.}
    default: {type: boolean, default: false, description: "`true` makes it the system's `LANG`, for new logins and from the next boot."}
  x-example: |
    english:
      locale: {name: en_US.UTF-8, default: true}
