pip:
  description: >-
    Python packages, in a virtual environment or for the whole system. A plan reads what is installed, and asks no index,
    so it does not list the dependencies that pip will bring.
  type: object
  additionalProperties: false
  x-exclusive: [[name, requirements]]
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A package or several, each perhaps with its versions, as in `flask==3.1.*` or `setuptools>=60,<66`."}
    requirements: {type: string, format: path, x-identity: true, description: "A file on the host that lists packages in that way, in place of `name`. It may have comments and hashes."}
    virtualenv: {type: string, format: path, x-identity: true, description: "The environment's folder, which is made if it is missing. Without it, the packages are the system's."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "`absent` leaves the packages' dependencies."}
    version: {type: string, minLength: 1, description: "The version of a single package, such as `2.31.0`, `2.*` or `>=2`."}
    python: {type: string, format: path, x-stays: true, default: /usr/bin/python3, description: "The interpreter that makes a new environment, or whose packages are meant if there is no `virtualenv`."}
    user: {type: string, minLength: 1, description: "Who owns the environment, and runs pip in it."}
    index_url: {type: string, minLength: 1, x-private: true, description: "The index to use in place of pip's own, or `none`."}
    find_links: {type: string, minLength: 1, description: "A further place with wheels or archives: an absolute path or a URL."}
    break_system_packages: {type: boolean, default: false, description: "Allows changes to a system's Python that is marked as externally managed, as Debian's is."}
  x-example: |
    api-libraries:
      pip: {name: [flask==3.1.*, gunicorn], virtualenv: /opt/api}
