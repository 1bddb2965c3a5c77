# From a daemon that has never been initialised to running instances.
resources:
  pool:
    lxd.storage_pool: {name: default, driver: dir}
  bridge:
    lxd.network:
      name: labbr0
      config: {ipv4.address: "${{ vars.subnet }}.1/24", ipv4.nat: true, ipv6.address: none}
  base:
    lxd.image:
      aliases: [base]
      source: ${{ vars.image }}
  size:
    for_each: ${{ vars.sizes }}
    lxd.profile:
      name: ${{ each.key }}
      config: ${{ each.value }}
      devices:
        root: {type: disk, path: /, pool: default}

  instance:
    for_each: ${{ vars.instances }}
    lxd.instance:
      name: ${{ each.key }}
      image: base
      profiles: ["${{ each.value.size }}"]
      devices:
        eth0: {type: nic, name: eth0, network: labbr0, ipv4.address: "${{ vars.subnet }}.${{ each.value.number }}"}
      status: running
      wait_for: ipv4
  motd:
    for_each: ${{ vars.instances }}
    lxd.file:
      instance: ${{ each.key }}
      path: /etc/motd
      content: "This is ${{ each.key }}.lab.\n"
