# From a LXD daemon that has never been initialised: a database, two web servers and their load balancer.
#
#   export SHOP_PASSWORD=…
#   trueup apply examples/cluster
#   trueup apply examples/cluster --var release=2     # one web server at a time leaves the balancer, and returns
name: cluster

vars:
  release: "1"
  subnet: 192.0.2
  image: {simplestreams: "https://images.lxd.canonical.com", alias: debian/12}
  # More devices for every instance.
  devices: {}
  webs: [web1, web2]

secrets:
  database: {env: SHOP_PASSWORD}

resources:
  pool:
    lxd.storage_pool: {name: default, driver: dir}
  bridge:
    lxd.network:
      name: shopbr0
      config: {ipv4.address: "${{ vars.subnet }}.1/24", ipv4.nat: true, ipv6.address: none}
  debian:
    lxd.image: {aliases: [debian], source: "${{ vars.image }}"}
  profile:
    lxd.profile:
      name: shop
      config: {security.nesting: true}
      devices:
        root: {type: disk, path: /, pool: default}
        eth0: {type: nic, name: eth0, network: shopbr0}
  node:
    for_each: ${{ concat(['db', 'lb'], vars.webs) }}
    lxd.instance:
      name: ${{ each.value }}
      image: debian
      profiles: [shop]
      devices: ${{ vars.devices }}
      status: running
      wait_for: ipv4
    timeout: 90s

include:
  - path: roles/database.yaml
    as: database
    host: lxd://db
    vars: {clients: "${{ vars.subnet }}.0/24", password: "${{ secrets.database }}"}
  - path: roles/balancer.yaml
    as: balancer
    host: lxd://lb
  - path: roles/member.yaml
    as: member
    for_each: ${{ vars.webs }}
    serial: 1
    requires: [database, balancer]
    vars:
      name: ${{ each.value }}
      release: ${{ vars.release }}
      address: ${{ resources['node[' + each.value + ']'].ipv4 }}
      database: ${{ resources['node[db]'].ipv4 }}
      password: ${{ secrets.database }}
