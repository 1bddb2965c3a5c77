# It passes requests to the servers that have a file in /etc/nginx/serving.
resources:
  packages:
    package: {name: nginx, recommends: false}
  folders:
    for_each: [members, serving, releases]
    directory: {path: "/etc/nginx/${{ each.value }}"}
  site:
    file:
      path: /etc/nginx/sites-available/default
      content: |
        upstream shop {
            server 127.0.0.1:1 down;
            include /etc/nginx/serving/*;
        }
        server {
            listen 80 default_server;
            location / { proxy_pass http://shop; }
        }
  nginx:
    service: {name: nginx, status: running, enabled: true, on_change: reload, validate: [nginx, -t]}
    watch: site
