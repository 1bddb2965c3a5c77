# One web server's turn: it leaves the balancer if its release changes, is brought up to date, and joins once it answers.
inputs:
  name: {type: string}
  release: {type: string}
  address: {type: string}
  database: {type: string}
  password: {type: string}

include:
  - path: leave.yaml
    as: leave
    host: lxd://lb
    vars: {name: "${{ vars.name }}", release: "${{ vars.release }}"}
  - path: web.yaml
    as: web
    host: lxd://${{ vars.name }}
    requires: [leave]
    vars: {release: "${{ vars.release }}", database: "${{ vars.database }}", password: "${{ vars.password }}"}
  - path: join.yaml
    as: join
    host: lxd://lb
    requires: [web]
    vars: {name: "${{ vars.name }}", address: "${{ vars.address }}"}
