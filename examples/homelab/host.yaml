# The host: its packages, its people, and nginx in front of each instance.
resources:
  packages:
    package: {name: [nginx, curl], no_start: true}

  operators:
    group: {name: operators}
  admin:
    for_each: ${{ vars.admins }}
    user: {name: "${{ each.value }}", shell: /bin/bash, groups: [operators]}

  site:
    for_each: ${{ vars.instances }}
    file:
      path: /etc/nginx/conf.d/${{ each.key }}.conf
      content: |
        server {
          listen 80;
          server_name ${{ each.key }}.lab;
          location / { proxy_pass http://${{ vars.subnet }}.${{ each.value.number }}; }
          location = /release { return 200 "${{ resources.app.digest }}"; }
        }
    requires: [packages]

  nginx:
    service: {name: nginx, status: running, enabled: true, validate: [nginx, -t]}
    watch: [site]
