# The files are those of the Secret lxd-client, so they are not in the bundle.
connections:
  cluster:
    default: true
    lxd:
      address: https://lxd.example:8443
      cert: /etc/trueup/lxd/client.crt
      key: /etc/trueup/lxd/client.key
      server_cert: /etc/trueup/lxd/server.crt
