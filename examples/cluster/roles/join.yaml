inputs:
  name: {type: string}
  address: {type: string}

resources:
  member:
    file: {path: "/etc/nginx/members/${{ vars.name }}", content: "server ${{ vars.address }};\n"}
  serving:
    symlink: {path: "/etc/nginx/serving/${{ vars.name }}", target: "../members/${{ vars.name }}"}
  reload:
    command: {run: [systemctl, reload, nginx]}
    watch: [member, serving]
