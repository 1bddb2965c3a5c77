# A stack whose outputs feed a file. It needs tofu or terraform, but no provider and no network, and writes only below this folder.
#   trueup apply examples/terraform
vars:
  names: [blog, shop]

resources:
  ports:
    terraform.stack:
      path: stack
      vars:
        names: ${{ vars.names }}

  listing:
    file:
      path: out/ports.txt
      parents: true
      content: ${{ resources.ports.listing }}
