# Two sites from one reusable include, with a template and a secret. It writes only below ./out.
#   SITES_PASSWORD=example trueup apply examples/sites
vars:
  sites:
    blog: {port: 8080}
    shop: {port: 8081, private: yes}

secrets:
  password: {env: SITES_PASSWORD}

include:
  - path: roles/site.yaml
    for_each: ${{ vars.sites }}
    as: site
    vars:
      name: ${{ each.key }}
      port: ${{ each.value.port }}
      private: ${{ each.value.private ?? false }}

resources:
  available:
    directory: {path: out/available, purge: true}
  enabled:
    directory: {path: out/enabled, purge: true}
  reload:
    command: {run: date >> out/reloads.log}
    watch: [site]
