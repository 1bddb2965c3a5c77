inputs:
  clients: {type: string, description: The network that may log in.}
  password: {type: string}

vars:
  etc: "/etc/postgresql/${{ facts.os.major >= 13 ? 17 : 15 }}/main"

resources:
  packages:
    package: {name: postgresql, recommends: false}
  listen:
    settings: {path: "${{ vars.etc }}/postgresql.conf", values: {listen_addresses: "*"}}
  clients:
    line:
      path: ${{ vars.etc }}/pg_hba.conf
      line: host shop shop ${{ vars.clients }} scram-sha-256
      match: ^host shop shop\s
  server:
    service: {name: postgresql, status: running, enabled: true}
    watch: [listen, clients]
  owner:
    postgresql.role: {name: shop, password: "${{ vars.password }}"}
  database:
    postgresql.database: {name: shop, owner: shop}
