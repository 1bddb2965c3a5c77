composer:
  description: >-
    The PHP packages of a project. A plan compares its `composer.json` and `composer.lock` with what is installed, and starts no program.
    Logins belong in the project's `auth.json`, which `settings` can write.
  type: object
  additionalProperties: false
  required: [path]
  properties:
    path: {type: string, format: path, x-identity: true, description: The project's folder.}
    name: {type: [array, string], items: {type: string}, minItems: 1, uniqueItems: true, x-identity: true, description: "A package or several for the project to require, each perhaps with its versions, as in `monolog/monolog:^3.5`. Without it, all that the lock file lists is installed."}
    version: {type: string, minLength: 1, description: "The versions of a single package, as `composer.json` is to spell them."}
    user: {type: string, minLength: 1, x-identity: true, description: "Who owns the project, and runs composer."}
    state: {type: string, enum: [present, absent], default: present, x-identity: true, description: "With `absent` the project no longer requires the packages. One that another needs stays."}
    dev: {type: boolean, default: false, description: "Whether the packages for development are installed too. Without it, any change removes them."}
    ignore_scripts: {type: boolean, default: false, description: Keeps composer from running scripts and plugins.}
    program: {type: string, format: path, x-stays: true, description: "The composer to run, if not that on the PATH."}
  x-example: |
    shop-libraries:
      composer: {path: /srv/shop, user: www-data}
