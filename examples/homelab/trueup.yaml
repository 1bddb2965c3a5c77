# A whole small site: a Debian host, the instances of its LXD daemon, and a release that comes through a private mirror.
# Put your own registries in the variables. Then, as root on the host:
#
#   export MIRROR_PASSWORD=...
#   trueup plan examples/homelab/trueup.yaml
#   trueup apply examples/homelab/trueup.yaml
#   curl -H 'Host: web.lab' http://localhost/release
name: homelab
include: [host.yaml, lxd.yaml, release.yaml]

vars:
  admins: [ada, lin]
  subnet: 192.0.2
  image: {simplestreams: "https://images.lxd.canonical.com", alias: debian/12}
  upstream: upstream.example
  mirror: registry.example
  sizes:
    small: {limits.processes: 500}
    large: {limits.processes: 2000}
  instances:
    web: {number: 10, size: large}
    git: {number: 11, size: small}
    wiki: {number: 12, size: small}
