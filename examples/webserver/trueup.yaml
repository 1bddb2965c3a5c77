# nginx with two sites, on a bare Debian or Ubuntu machine. As root:
#
#   trueup apply examples/webserver/trueup.yaml
#   curl -H 'Host: shop.example' http://localhost/
include:
  - {path: site.yaml, as: shop, vars: {domain: shop.example, title: "${{ vars.shop_title }}"}}
  - {path: site.yaml, as: blog, vars: {domain: blog.example, title: Blog, port: "${{ vars.blog_port }}"}}

vars:
  shop_title: Shop
  blog_port: 80

resources:
  nginx-package:
    # It is started below, once its configuration is in place.
    package: {name: nginx, no_start: true}
    before: [shop, blog]

  web-user:
    user: {name: web, system: true, shell: /usr/sbin/nologin}

  no-default-site:
    file: {path: /etc/nginx/sites-enabled/default, state: absent}
    requires: [nginx-package]
    notify: [nginx]

  nginx:
    service:
      name: nginx
      status: running
      enabled: true
      on_change: reload
      validate: [nginx, -t]
