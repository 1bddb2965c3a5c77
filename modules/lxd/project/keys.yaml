# The keys of LXD 5.0.2, which cannot list its own, by the form of their values. The entities are named as in the listing
# that later servers give. `*` stands for any text, and KEY=VALUE gives a default that the server does not show.
instance:
  bool: boot.autostart security.devlxd security.protection.delete snapshots.schedule.stopped
  integer: boot.autostart.delay boot.autostart.priority boot.host_shutdown_timeout boot.stop.priority
  priority: limits.disk.priority limits.network.priority
  cpus: limits.cpu
  memory: limits.memory
  expiry: snapshots.expiry
  user-data: cloud-init.user-data cloud-init.vendor-data
  yaml: cloud-init.network-config
  text: cluster.evacuate environment.* limits.cpu.nodes limits.kernel.* raw.apparmor raw.idmap snapshots.pattern snapshots.schedule
container:
  bool: >-
    limits.memory.swap migration.incremental.memory nvidia.runtime security.devlxd.images security.idmap.isolated
    security.nesting security.privileged security.protection.shift security.syscalls.blacklist_compat
    security.syscalls.blacklist_default security.syscalls.deny_compat security.syscalls.deny_default
    security.syscalls.intercept.bpf security.syscalls.intercept.bpf.devices security.syscalls.intercept.mknod
    security.syscalls.intercept.mount security.syscalls.intercept.mount.shift
    security.syscalls.intercept.sched_setscheduler security.syscalls.intercept.setxattr
  integer: limits.processes migration.incremental.memory.goal migration.incremental.memory.iterations security.idmap.base security.idmap.size
  priority: limits.cpu.priority limits.memory.swap.priority
  size: limits.hugepages.64KB limits.hugepages.1MB limits.hugepages.2MB limits.hugepages.1GB
  text: >-
    limits.cpu.allowance limits.memory.enforce linux.kernel_modules linux.sysctl.* nvidia.driver.capabilities
    nvidia.require.cuda nvidia.require.driver raw.lxc raw.seccomp security.syscalls.allow security.syscalls.blacklist
    security.syscalls.deny security.syscalls.intercept.mount.allowed security.syscalls.intercept.mount.fuse
    security.syscalls.whitelist
virtual-machine:
  bool: agent.nic_config limits.memory.hugepages migration.stateful security.agent.metrics security.secureboot
  text: raw.qemu raw.qemu.conf
server:
  bool: core.https_allowed_credentials=false core.metrics_authentication=true core.trust_ca_certificates=false images.auto_update_cached=true
  integer: >-
    candid.expiry=3600 cluster.images_minimal_replica=3 cluster.max_standby=2 cluster.max_voters=3
    cluster.offline_threshold=20 core.bgp_asn=0 core.shutdown_timeout=5 images.auto_update_interval=6
    images.remote_cache_expiry=10 rbac.api.expiry=3600 rbac.expiry=3600
  expiry: cluster.join_token_expiry=3H core.remote_token_expiry
  text: >-
    backups.compression_algorithm=gzip candid.api.key candid.api.url candid.domains cluster.https_address
    core.bgp_address core.bgp_routerid core.debug_address core.dns_address core.https_address
    core.https_allowed_headers core.https_allowed_methods core.https_allowed_origin core.https_trusted_proxy
    core.metrics_address core.proxy_http core.proxy_https core.proxy_ignore_hosts core.trust_password
    images.compression_algorithm=gzip images.default_architecture maas.api.key maas.api.url maas.machine
    network.ovn.integration_bridge=br-int network.ovn.northbound_connection=unix:/var/run/ovn/ovnnb_db.sock
    rbac.agent.private_key rbac.agent.public_key rbac.agent.url rbac.agent.username rbac.api.key rbac.api.url
    storage.backups_volume storage.images_volume
project:
  bool: features.images features.networks features.profiles features.storage.volumes images.auto_update_cached restricted
  integer: >-
    images.auto_update_interval images.remote_cache_expiry limits.containers limits.cpu limits.instances
    limits.networks limits.processes limits.virtual-machines
  size: limits.disk limits.memory
  text: >-
    backups.compression_algorithm images.compression_algorithm images.default_architecture restricted.backups
    restricted.cluster.groups restricted.cluster.target restricted.containers.interception
    restricted.containers.lowlevel restricted.containers.nesting restricted.containers.privilege
    restricted.devices.disk restricted.devices.disk.paths restricted.devices.gpu restricted.devices.infiniband
    restricted.devices.nic restricted.devices.pci restricted.devices.proxy restricted.devices.unix-block
    restricted.devices.unix-char restricted.devices.unix-hotplug restricted.devices.usb restricted.idmap.gid
    restricted.idmap.uid restricted.networks.access restricted.networks.subnets restricted.networks.uplinks
    restricted.networks.zones restricted.snapshots restricted.virtual-machines.lowlevel
network-bridge:
  bool: >-
    ipv4.dhcp ipv4.firewall ipv4.nat ipv4.routing ipv6.dhcp ipv6.dhcp.stateful ipv6.firewall ipv6.nat ipv6.routing
    security.acls.default.egress.logged security.acls.default.ingress.logged
  integer: bridge.mtu
  gateway4: ipv4.address
  gateway6: ipv6.address
  text: >-
    bgp.ipv4.nexthop bgp.ipv6.nexthop bgp.peers.* bridge.driver bridge.external_interfaces bridge.hwaddr bridge.mode
    dns.domain dns.mode dns.search dns.zone.forward dns.zone.reverse.ipv4 dns.zone.reverse.ipv6 fan.overlay_subnet
    fan.type fan.underlay_subnet ipv4.dhcp.expiry ipv4.dhcp.gateway ipv4.dhcp.ranges ipv4.nat.address ipv4.nat.order
    ipv4.ovn.ranges ipv4.routes ipv6.dhcp.expiry ipv6.dhcp.ranges ipv6.nat.address ipv6.nat.order ipv6.ovn.ranges
    ipv6.routes maas.subnet.ipv4 maas.subnet.ipv6 raw.dnsmasq security.acls security.acls.default.egress.action
    security.acls.default.ingress.action tunnel.*
storage-dir:
  bool: rsync.compression
  text: rsync.bwlimit source source.* volume.*
device-disk:
  bool: optional readonly recursive required shift
  size: size size.state
  text: >-
    boot.priority ceph.cluster_name ceph.user_name io.cache limits.max limits.read limits.write path pool propagation
    raw.mount.options source
device-nic:
  bool: gvrp ipv4.neighbor_probe ipv6.neighbor_probe security.ipv4_filtering security.ipv6_filtering security.mac_filtering security.port_isolation
  mac: hwaddr
  nictype: nictype
  text: >-
    acceleration boot.priority host_name ipv4.address ipv4.gateway ipv4.host_address ipv4.host_table ipv4.routes
    ipv4.routes.external ipv6.address ipv6.gateway ipv6.host_address ipv6.host_table ipv6.routes ipv6.routes.external
    limits.egress limits.ingress limits.max limits.priority maas.subnet.ipv4 maas.subnet.ipv6 mode mtu name network
    parent security.acls security.acls.* vlan vlan.tagged
device-proxy:
  bool: nat proxy_protocol
  endpoint: connect listen
  text: bind gid mode security.gid security.uid uid
