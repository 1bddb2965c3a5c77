inputs:
  name: {type: string}
  release: {type: string}

resources:
  release:
    file: {path: "/etc/nginx/releases/${{ vars.name }}", content: "${{ vars.release }}\n"}
  drain:
    command:
      run: rm -f "/etc/nginx/serving/$NAME" && systemctl reload nginx
      env: {NAME: "${{ vars.name }}"}
    watch: release
