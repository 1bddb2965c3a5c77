inputs:
  root: {type: string, description: The folder of the configuration.}
  app_port: {type: integer, default: 8000, minimum: 1024, maximum: 65535, description: Where the application listens.}
  database_password: {type: string, description: The password of its database.}

resources:
  config:
    file: {path: "${{ vars.root }}/app.conf", template: templates/app.conf.j2}
