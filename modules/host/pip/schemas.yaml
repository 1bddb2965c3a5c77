pip:
  description: >-
    Python packages, in a virtual environment for one user or for the whole system. A plan reads what is installed. Unless the state
    is `latest` it asks no index, so it does not list the dependencies that pip will bring.
  type: object
  additionalProperties: false
  x-exclusive: [[name, requirements]]
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A package or several, each perhaps with extras, versions and a marker, as in `flask[async]==3.1.*` or `setuptools>=60,<66`."}
    requirements: {type: string, format: path, x-identity: true, description: "A file on the host that lists packages in that way, in place of `name`. It may have comments and hashes."}
    constraints: {type: string, format: path, x-stays: true, description: "Such a file, which only limits the versions of what is installed."}
    virtualenv: {type: string, format: path, x-identity: true, description: "The environment's folder, which is made if it is missing. Without it, the packages are those of `user`, or else the system's."}
    state: {type: string, enum: [present, absent, latest], default: present, x-identity: true, description: "`absent` leaves the packages' dependencies. `latest` also upgrades them, within their declared versions."}
    version: {type: string, minLength: 1, description: "The version of a single package, such as `2.31.0`, `2.*` or `>=2`."}
    python: {type: string, format: path, x-stays: true, x-identity: true, default: /usr/bin/python3, description: "The interpreter that makes a new environment, or whose packages are meant if there is no `virtualenv`."}
    user: {type: string, minLength: 1, x-identity: true, description: "Who owns the environment, and runs pip in it. Without a `virtualenv`, the packages go into this user's `~/.local`."}
    index_url: {type: string, minLength: 1, x-private: true, description: "The index to use in place of pip's own, or `none`."}
    find_links: {type: string, minLength: 1, description: "A further place with wheels or archives: an absolute path or a URL."}
    trusted_hosts: {type: array, items: {type: string, pattern: '^\S+$'}, description: "Hosts that pip may reach by plain HTTP, or by TLS that it cannot verify."}
    system_site_packages: {type: boolean, default: false, description: "Lets a new environment see the system's packages."}
    break_system_packages: {type: boolean, default: false, description: "Allows changes to a system's Python that is marked as externally managed, as Debian's is."}
  x-example: |
    api-libraries:
      pip: {name: [flask==3.1.*, gunicorn], virtualenv: /opt/api}
