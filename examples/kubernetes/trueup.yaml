# What the CronJob applies.
name: platform
include: [lxd.yaml]

resources:
  nginx:
    oci.repository:
      source: upstream.example/library/nginx
      target: registry.example/mirror/nginx
      tags: {match: '^\d+\.\d+$', semver: ">=1.26", latest: 5}
  web-profile:
    lxd.profile:
      name: web
      config: {limits.cpu: 2, limits.memory: 1GiB}
