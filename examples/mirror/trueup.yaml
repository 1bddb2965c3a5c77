# Keeps a private registry supplied with the newest releases of some public images,
# and has an OpenShift project import one of them from there.
vars:
  registry: registry.example
  images:
    nginx: ">=1.26"
    postgres: ">=16"

secrets:
  robot: {env: REGISTRY_PASSWORD}

connections:
  mirror:
    registry: {host: "${{ vars.registry }}", username: robot, password: "${{ secrets.robot }}"}

resources:
  mirror:
    for_each: ${{ vars.images }}
    oci.repository:
      source: upstream.example/library/${{ each.key }}
      target: ${{ vars.registry }}/mirror/${{ each.key }}
      tags: {match: '^\d+\.\d+$', semver: "${{ each.value }}", latest: 5}
      platforms: [linux/amd64, linux/arm64]
      purge: true

  postgres-approved:
    oci.image:
      source: upstream.example/library/postgres:16.4
      target: ${{ vars.registry }}/approved/postgres:16.4
      update: never

  postgres-stable:
    oci.tag: {repository: "${{ vars.registry }}/approved/postgres", tag: stable, points_to: "16.4"}

  postgres-stream:
    openshift.imagestream:
      namespace: shop
      name: postgres
      import_mode: preserve_original
      tags:
        stable: {source: "${{ vars.registry }}/approved/postgres:stable"}
        production: {points_to: stable}
