# Moves a running instance from LXD to Incus, with its snapshots and its volume. It is down while it is copied.
# `trueup export lxd` prints the profiles and volumes of the old server, to start from.
connections:
  old: {lxd: {product: lxd}}
  new: {default: true, incus: {}}

resources:
  pool:
    lxd.storage_pool: {name: default, driver: dir}
  default-profile:
    lxd.profile:
      name: default
      devices:
        root: {type: disk, path: /, pool: default}
  small-profile:
    lxd.profile:
      name: small
      # Declared keys have the names of the server that they are for. LXD calls this one security.devlxd.images.
      config: {limits.cpu: 1, security.guestapi.images: false}

  # It is copied now, and brought up to date once shop has stopped. The original stays on LXD.
  uploads:
    lxd.volume: {name: uploads, pool: default, moved_from: old}

  # It keeps its profiles, keys and devices, and is deleted from LXD once it runs on Incus.
  shop:
    lxd.instance: {name: shop, moved_from: old, allow_restart: true}
