inputs:
  release: {type: string}
  database: {type: string}
  password: {type: string}

resources:
  packages:
    package: {name: nginx, recommends: false}
  login:
    settings:
      path: /etc/shop.env
      create: true
      mode: 0600
      values: {PGHOST: "${{ vars.database }}", PGUSER: shop, PGPASSWORD: "${{ vars.password }}"}
  page:
    file: {path: /var/www/html/index.html, content: "release ${{ vars.release }} on ${{ facts.hostname }}\n"}
  nginx:
    service: {name: nginx, status: running, enabled: true}
    watch: [login, page]
  reaches-database:
    check: {tcp: "${{ vars.database }}:5432", within: 10s}
  answers:
    check: {http: "http://localhost/", contains: "release ${{ vars.release }} ", within: 10s}
