kernel_module:
  description: >-
    A module of the kernel, loaded now and at boot, or kept from loading. Unless the system's files say so already, it gets
    its own: trueup-NAME.conf, in /etc/modules-load.d and in /etc/modprobe.d.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "Its name, in which `-` and `_` are the same."}
    state:
      type: string
      enum: [present, absent, blacklisted, disabled]
      default: present
      x-identity: true
      description: "All but `present` unload it. `absent` removes its files, `blacklisted` keeps it from loading by itself, and `disabled` has modprobe refuse it too."
    parameters: {type: object, additionalProperties: {type: string}, description: "Its parameters. Those that a loaded module lets be changed are changed at once."}
    reload: {type: boolean, default: false, description: "`true` unloads and loads it for a parameter that cannot be changed otherwise. That takes away its devices for a moment."}
    persistent: {type: boolean, default: true, description: "`false` manages only the running kernel."}
    live: {type: boolean, default: true, description: "`false` manages only the files, and neither loads nor unloads it."}
  x-example: |
    bridge-filter:
      kernel_module: {name: br_netfilter}
