# What the Indexed Job applies inside each instance.
name: instances
include: [lxd.yaml]
vars:
  inventory_hostname: unknown

resources:
  motd:
    file: {path: /etc/motd, content: "${{ vars.inventory_hostname }} is managed by trueup.\n"}
