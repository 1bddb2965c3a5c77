selinux:
  description: >-
    The mode and the policy of SELinux, now and at boot. Turning it on or off, or changing the policy, takes a reboot, which is left to you.
  type: object
  additionalProperties: false
  required: [mode]
  properties:
    mode: {type: string, enum: [enforcing, permissive, disabled], description: "The mode. `disabled` is permissive until the reboot."}
    policy: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]*$", description: "The policy, such as `targeted`. Without it, the one that is set stays."}
  x-outputs:
    reboot_required: Whether SELinux is still to be turned on or off, or its files to be labelled, by a reboot.
  x-example: |
    mode:
      selinux: {mode: permissive}
selinux_boolean:
  description: A switch of the SELinux policy, now and at boot. It does nothing where SELinux is disabled.
  type: object
  additionalProperties: false
  required: [name, value]
  properties:
    name: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_]*$", x-identity: true, description: "Its name, as `getsebool -a` lists it."}
    value: {type: boolean, description: Whether it is on.}
    persistent: {type: boolean, default: true, description: Whether it also has that value after a reboot.}
  x-example: |
    proxying:
      selinux_boolean: {name: httpd_can_network_connect, value: true}
selinux_port:
  description: The SELinux type of a port, which says who may listen on it. It does nothing where SELinux is disabled.
  type: object
  additionalProperties: false
  required: [port]
  properties:
    port: {type: string, x-identity: true, description: "The port, or a range such as `8000-8100`."}
    protocol: {type: string, enum: [tcp, udp, sctp, dccp], default: tcp, x-identity: true, description: Its protocol.}
    type: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_]*$", description: "The type, such as `http_port_t`. It is required unless the port is absent."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` gives the port back the type that the policy has for it."}
  x-example: |
    ssh-port:
      selinux_port: {port: 2222, type: ssh_port_t}
selinux_permissive:
  description: A domain whose denials SELinux only logs, while it enforces the rest. It does nothing where SELinux is disabled.
  type: object
  additionalProperties: false
  required: [domain]
  properties:
    domain: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_]*$", x-identity: true, description: "The type of the processes, such as `httpd_t`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` has it enforced again, unless the policy itself makes it permissive."}
  x-example: |
    web-server:
      selinux_permissive: {domain: httpd_t}
