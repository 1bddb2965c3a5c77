# The newest stable image is mirrored, and the instance that runs it is pinned to its digest.
secrets:
  mirror: {env: MIRROR_PASSWORD}

connections:
  mirror:
    registry: {host: "${{ vars.mirror }}", username: mirror, password: "${{ secrets.mirror }}"}

resources:
  app:
    oci.image:
      source: ${{ vars.upstream }}/shop/app:stable
      target: ${{ vars.mirror }}/lab/app:stable

  app-config:
    lxd.file:
      instance: web
      path: /etc/app.env
      content: |
        IMAGE=${{ resources.app.ref }}
  app-restart:
    lxd.restart: {instance: web, wait_for: ipv4}
    watch: [app-config]
