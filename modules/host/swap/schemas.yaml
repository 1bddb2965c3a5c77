swap:
  description: >-
    A swap file or device, active now and listed in /etc/fstab; or with `all`, no swap at all. What holds anything but
    swap is never formatted or deleted.
  type: object
  additionalProperties: false
  x-exclusive: [[path, all]]
  properties:
    path: {type: string, minLength: 1, x-identity: true, description: "The absolute path of the file or the device, or `UUID=…` or `LABEL=…`."}
    all: {type: boolean, x-identity: true, description: "With `state: absent`, in place of `path`: turns all swap off, and makes comments of its entries. It deletes nothing."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` turns it off, removes its entry, and deletes it if it is a swap file."}
    size: {type: string, description: "The size of a file, such as `512M` or `2GiB`, in powers of 1024. A file of another size is made anew."}
    format: {type: boolean, default: false, description: "`true` makes swap of a device whose first and last MiB hold only zeros."}
    priority: {type: integer, minimum: 0, maximum: 32767, description: "Areas with a higher one are used first."}
    options:
      type: [array, string]
      items: {type: string}
      description: "The entry's other options, such as `discard` or `nofail`. They count from when it is next turned on."
    active: {type: boolean, default: true, description: "`false` turns it off. Without `noauto`, an entry still turns it on at boot."}
    persistent: {type: boolean, default: true, description: "`false` leaves /etc/fstab alone."}
  x-example: |
    swap:
      swap: {path: /swapfile, size: 2G}
