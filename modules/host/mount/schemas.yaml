mount:
  description: >-
    A file system, mounted now and listed in /etc/fstab. It is mounted first, so an entry that does not work is never
    written. The mount point is made if it is missing. Fields that are left out stay as the entry has them.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: {type: string, format: path, x-identity: true, x-stays: true, description: The mount point.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` unmounts it and removes its entry. The mount point stays."}
    source: {type: string, minLength: 1, description: "A device, `UUID=…`, `LABEL=…`, a server's share, an image, the path to bind, or a word such as `tmpfs`."}
    type: {type: string, minLength: 1, description: "The type of the file system. A new entry gets `auto`, or `none` for a bind mount."}
    options:
      type: [array, string]
      items: {type: string}
      description: "Its options, as a list or with commas. A change remounts it."
    dump: {type: integer, minimum: 0, description: "The entry's fifth field. A new entry gets 0."}
    pass: {type: integer, minimum: 0, description: "The entry's sixth field, the order of checks at boot. A new entry gets 0, which is no check."}
    mounted: {type: boolean, default: true, description: "`false` unmounts it. Without `noauto`, an entry still mounts it at boot."}
    persistent: {type: boolean, default: true, description: "`false` leaves /etc/fstab alone."}
    live: {type: boolean, default: true, description: "`false` manages only /etc/fstab, and leaves what is mounted alone."}
  x-example: |
    scratch:
      mount:
        path: /srv/scratch
        source: tmpfs
        type: tmpfs
        options: [size=64m, nosuid, nodev]
