# An Ansible inventory with a vault, and two roles. Each host writes only below its own folder in $FLEET_ROOT, or /tmp/trueup-fleet.
#   cd examples/fleet
#   trueup inventory -i hosts.ini --vault-password-file vault-password
#   trueup apply site.yaml -i hosts.ini --vault-password-file vault-password
# The password lies beside the vault only because this is an example.
name: fleet-${{ inventory.host }}

include:
  - path: roles/app/role.yaml
    as: app
    when: ${{ "app" in vars.group_names }}
    requires: root
    tags: [app]
  - path: roles/proxy/role.yaml
    as: proxy
    when: ${{ "proxy" in vars.group_names }}
    vars: {backend_group: app}
    requires: root

resources:
  root:
    directory: {path: "${{ vars.root }}"}
