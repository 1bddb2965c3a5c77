inputs:
  root: {type: string, description: The folder of the configuration.}
  backend_group: {type: string, description: The group whose hosts get the requests.}
  balance: {enum: [roundrobin, leastconn], default: roundrobin, description: How one of them is chosen.}

resources:
  config:
    file: {path: "${{ vars.root }}/proxy.cfg", template: templates/proxy.cfg.j2}
