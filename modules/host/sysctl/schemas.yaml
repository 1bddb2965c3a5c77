sysctl:
  description: >-
    A kernel parameter, now and at boot. Unless the files in sysctl.d give it that value already, it gets one of its
    own there: /etc/sysctl.d/99-trueup-NAME.conf, or 99-trueup.late-NAME.conf if it must be set after another.
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1, x-identity: true, description: "The parameter, with dots or slashes."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` removes its file, and leaves the live value."}
    value: {type: string, description: "The value, with spaces between several numbers. It is compared as the kernel reads it, so `0x10` is `16`."}
    persistent: {type: boolean, default: true, description: "`false` manages only the live value."}
    optional: {type: boolean, default: false, description: "`true` accepts a kernel that lacks the parameter, and then sets it only for the next boot."}
  x-example: |
    forwarding:
      sysctl: {name: net.ipv4.ip_forward, value: "1"}
