# One static site. Each use of this file gives its own values for these.
vars:
  domain: example.org
  title: Welcome
  port: 80

resources:
  root:
    directory: {path: "/srv/www/${{ vars.domain }}", owner: web, mode: 0755}

  page:
    file:
      path: /srv/www/${{ vars.domain }}/index.html
      owner: web
      content: |
        <!doctype html>
        <title>${{ vars.title }}</title>
        <h1>${{ vars.title }}</h1>

  config:
    file:
      path: /etc/nginx/sites-available/${{ vars.domain }}
      content: |
        server {
            listen ${{ vars.port }};
            server_name ${{ vars.domain }};
            root /srv/www/${{ vars.domain }};
        }
    notify: [nginx]

  enabled:
    symlink:
      path: /etc/nginx/sites-enabled/${{ vars.domain }}
      target: ../sites-available/${{ vars.domain }}
    requires: [config]
    notify: [nginx]
