vars: # defaults, private to each use
  name: default
  port: 80
  private: no

resources:
  config:
    file:
      path: ../out/available/${{ vars.name }}.conf
      template: ../templates/site.conf.tmpl
  password:
    when: ${{ vars.private }}
    file:
      path: ../out/available/${{ vars.name }}.password
      content: ${{ secrets.password }}
  link:
    symlink:
      path: ../out/enabled/${{ vars.name }}.conf
      target: ../available/${{ vars.name }}.conf
