vars:
  port: 8080
  workers: [mail, search]

resources:
  config:
    file:
      path: app/app.conf # after the folder below, by itself
      mode: 0644
      content: |
        name = demo
        port = ${{ vars.port }}

  folder:
    directory: {path: app, purge: true}

  worker:
    for_each: ${{ vars.workers }}
    file:
      path: app/${{ each.value }}.conf
      content: |
        queue = ${{ each.value }}

  hosts:
    line: {path: hosts, line: 192.0.2.10 db, match: '\sdb$', create: true}

  reload:
    command: {run: date >> reloads.log}
    watch: [config, worker]
