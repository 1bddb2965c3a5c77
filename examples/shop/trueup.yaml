# A web and database server, from a bare Debian machine, with no command. As root:
#
#   SHOP_PASSWORD=… trueup apply examples/shop
name: shop

vars:
  domain: shop.example
  # Only this network may reach PostgreSQL from outside.
  office: 192.0.2.0/24
  postgresql: "${{ facts.os.major >= 13 ? 17 : 15 }}"

secrets:
  database: {env: SHOP_PASSWORD}

resources:
  name:
    hostname: {name: "${{ vars.domain }}"}
  zone:
    timezone: {name: Etc/UTC}
  packages:
    package: {name: [nginx, postgresql, nftables], recommends: false}

  ssh-settings:
    settings:
      path: /etc/ssh/sshd_config
      values: {PasswordAuthentication: no, PermitRootLogin: prohibit-password, X11Forwarding: no}
      validate: [sshd, -t, -f, "{}"]
  ssh:
    service: {name: ssh, status: running, enabled: true, on_change: reload}
    watch: ssh-settings

  open-ports:
    firewall: {port: [22, 80]}
  database-port:
    firewall: {port: 5432, from: "${{ vars.office }}"}
  all-else:
    firewall: {default: deny}

  database-settings:
    settings:
      path: /etc/postgresql/${{ vars.postgresql }}/main/postgresql.conf
      values: {listen_addresses: "'*'", max_connections: 50}
  database-clients:
    line:
      path: /etc/postgresql/${{ vars.postgresql }}/main/pg_hba.conf
      line: hostssl shop shop ${{ vars.office }} scram-sha-256
      match: ^hostssl shop shop\s
  database-server:
    service: {name: postgresql, status: running, enabled: true}
    watch: [database-settings, database-clients]
  database-owner:
    postgresql.role: {name: shop, password: "${{ secrets.database }}"}
  database:
    postgresql.database: {name: shop, owner: shop}
  crypto:
    postgresql.extension: {name: pgcrypto, database: shop}

  app-user:
    user: {name: shop, system: true, shell: /usr/sbin/nologin, locked: true}
  app-folder:
    directory: {path: /srv/shop, owner: shop, group: shop, mode: 0750, acl: [user:www-data:rx]}
  app-settings:
    settings:
      path: /srv/shop/.env
      create: true
      owner: shop
      values: {DATABASE_USER: shop, DATABASE_PASSWORD: "${{ secrets.database }}"}
  # The shop's own staff edit this page later.
  first-page:
    file: {path: /srv/shop/public/index.html, parents: true, once: true, content: "<h1>Opening soon</h1>\n"}

  site:
    file:
      path: /etc/nginx/conf.d/shop.conf
      content: |
        server {
            listen 80;
            server_name ${{ vars.domain }};
            root /srv/shop/public;
        }
  no-version:
    replace: {path: /etc/nginx/nginx.conf, match: '^(\s*)# (server_tokens off;)', with: '\1\2'}
  nginx:
    service: {name: nginx, status: running, enabled: true, on_change: reload, validate: [nginx, -t]}
    watch: [site, no-version]
