npm:
  description: >-
    Node.js packages, in a project, for one user or for the whole system. A plan reads what is installed and asks no registry,
    so it does not list the dependencies that npm will bring.
  type: object
  additionalProperties: false
  properties:
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A package or several, each perhaps with its versions, as in `pm2@5` or `@scope/tool@^1.2`. Without it, all that the project at `path` needs."}
    version: {type: string, minLength: 1, description: "The versions of a single package, such as `5.4.2` or `^5.4`."}
    path: {type: string, format: path, x-identity: true, description: "The project's folder. npm notes a `name` in its `package.json`. Without it, the packages are global."}
    user: {type: string, minLength: 1, x-identity: true, description: "Who owns the project, and runs npm. Global packages then go into this user's `~/.local`, and not `/usr/local`."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: Whether the packages should be there.}
    dev: {type: boolean, default: false, description: "Whether the project's `devDependencies` are installed too. Without it, any change removes them."}
    ignore_scripts: {type: boolean, default: false, description: Keeps npm from running the packages' scripts.}
    registry: {type: string, minLength: 1, x-private: true, description: The registry to use in place of npm's own.}
    program: {type: string, format: path, x-stays: true, x-identity: true, description: "The npm to run, if not that on the PATH."}
  x-example: |
    process-manager:
      npm: {name: pm2@5}
