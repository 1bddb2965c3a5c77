# From a daemon that has never been initialised to two web servers. The order of the resources does not matter.
vars:
  sites: [blog, shop]

resources:
  pool:
    lxd.storage_pool: {name: default, driver: dir}
  bridge:
    lxd.network:
      name: lxdbr0
      config: {ipv4.address: 10.77.0.1/24, ipv4.nat: true, ipv6.address: none}
  default-profile:
    lxd.profile:
      name: default
      devices:
        root: {type: disk, path: /, pool: default}
        eth0: {type: nic, network: lxdbr0, name: eth0}
  debian:
    lxd.image:
      aliases: [debian]
      source: {simplestreams: "https://images.lxd.canonical.com", alias: debian/12}

  site:
    for_each: ${{ vars.sites }}
    lxd.instance:
      name: ${{ each.value }}
      image: debian
      status: running
      config: {limits.cpu: 1, limits.memory: 512MiB}
      wait_for: ipv4
  nginx:
    for_each: ${{ vars.sites }}
    lxd.command:
      instance: ${{ each.value }}
      run: apt-get update && apt-get install -y nginx
      creates: /usr/sbin/nginx
  page:
    for_each: ${{ vars.sites }}
    lxd.file:
      instance: ${{ each.value }}
      path: /var/www/html/index.html
      content: "<h1>${{ each.value }}</h1>\n"
  nightly:
    for_each: ${{ vars.sites }}
    lxd.snapshot:
      instance: ${{ each.value }}
      every: 1d
      keep: 7
