inputs:
  name: {type: string}
  address: {type: string}

resources:
  member:
    file: {path: "/etc/nginx/members/${{ vars.name }}", content: "server ${{ vars.address }};\n"}
  # Whatever has drained the server also owes it this, in an undo too.
  serve:
    command:
      run: ln -sfn "../members/$NAME" "/etc/nginx/serving/$NAME" && systemctl reload nginx
      env: {NAME: "${{ vars.name }}"}
    watch: [member, leave/release]
