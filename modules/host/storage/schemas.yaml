volume_group:
  description: >-
    A volume group of LVM. It takes only devices that are blank, and never gives one up.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: &name {type: string, pattern: "^[A-Za-z0-9_+][A-Za-z0-9_+.-]*$", x-identity: true, description: Its name.}
    devices: {type: [array, string], minItems: 1, items: {type: string}, description: "The paths of its disks or partitions. Others that it has stay."}
    extent_size: {type: string, description: "The unit in which it hands out space, such as `4M`. It is fixed when the group is made."}
    grow: {type: boolean, default: false, description: Takes in the new space of a device that has become larger.}
    overwrite: &overwrite
      type: [array, string]
      items: {type: string, minLength: 1}
      description: "What may be destroyed to make it, as blkid names that: `ext4` or `gpt`, say, or `unknown` for data with no signature."
    options: {type: array, items: {type: string}, description: More arguments for vgcreate. They count only when it is made.}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes a group that has no volumes."}
  x-example: |
    disks:
      volume_group: {name: data, devices: [/dev/sdb]}
logical_volume:
  description: >-
    A logical volume of LVM, at `/dev/GROUP/NAME`. It is made, activated and grown, and never shrunk.
  type: object
  additionalProperties: false
  required: [name, group]
  x-exclusive: [[thin_pool, pool]]
  properties:
    name: *name
    group: {type: string, pattern: "^[A-Za-z0-9_+][A-Za-z0-9_+.-]*$", x-identity: true, description: Its volume group.}
    size: {type: string, description: "Its least size, such as `10G`; or a share of the group, `50%VG`; or of what is free when it is made, `100%FREE`. A new volume needs one."}
    thin_pool: {type: boolean, default: false, description: Makes it a pool for thin volumes.}
    pool: {type: string, pattern: "^[A-Za-z0-9_+][A-Za-z0-9_+.-]*$", description: Makes it a thin volume in this pool.}
    options: {type: array, items: {type: string}, description: "More arguments for lvcreate, such as `[--stripes, 2]`. They count only when it is made."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes it with its data, unless it is in use."}
  x-example: |
    logs:
      logical_volume: {group: data, name: logs, size: 10G}
filesystem:
  description: >-
    The file system on a device or in an image. It is made only on one that is blank, and is never shrunk.
  type: object
  additionalProperties: false
  required: [device, type]
  properties:
    device: {type: string, format: path, x-identity: true, description: The device or the image.}
    type: {type: string, enum: [ext2, ext3, ext4, xfs, btrfs, vfat, swap], x-identity: true, description: Its type.}
    label: {type: string, minLength: 1, description: "Its label, by which `LABEL=` finds it."}
    grow: {type: boolean, default: false, description: "Grows it to the size of the device, once that has 16M or more to spare. This is for ext2, ext3, ext4 and xfs."}
    overwrite: *overwrite
    options: {type: array, items: {type: string}, description: "More arguments for mkfs, such as `[-m, 1]`. They count only when it is made."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` wipes the signature of a file system of this `type`, unless it is in use."}
  x-example: |
    logs-format:
      filesystem: {device: /dev/data/logs, type: ext4, label: logs, grow: true}
