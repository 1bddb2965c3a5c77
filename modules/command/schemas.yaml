command:
  description: >-
    A program to run. It needs a guard, a trigger or `always: true`; with a trigger it runs only when triggered and its
    guards allow. Guards run during a plan too, so they must only read. One that cannot start (126, 127), is killed or
    times out is an error, not "false". A list is a program and its arguments; text goes to `sh -c`, and may not hold
    an expression.
  type: object
  additionalProperties: false
  required: [run]
  properties:
    run: {<<: &script {type: [array, string], format: shell, minItems: 1, minLength: 1, items: {type: string}}, description: What to run.}
    creates: {type: string, format: path, x-stays: true, description: It does not run if this path exists.}
    unless: {<<: *script, description: It does not run if this succeeds.}
    only_if: {<<: *script, description: It runs only if this succeeds.}
    always: {type: boolean, default: false, description: "It runs on every apply that its guards allow, triggered or not."}
    cwd: {type: string, format: path, x-stays: true, x-shell: dir, description: "The folder to run in; by default that of the state file, or / if `user` cannot enter that."}
    env:
      type: object
      x-private: true
      x-shell: env
      additionalProperties: {type: string}
      description: "More environment variables, for the guards too."
    user: {type: string, minLength: 1, description: "The user to run as, with that user's groups and home, and none of trueup's environment but PATH and the locale."}
    stdin: {type: string, x-private: true, description: Text for its standard input.}
  x-outputs:
    stdout: What it printed, up to 16 MiB. A single line has no line ending.
    stderr: What it printed to standard error, likewise.
    exit_code: Its exit code.
  x-example: |
    host-key:
      command:
        run: [ssh-keygen, -t, ed25519, -N, "", -f, /etc/app/key]
        creates: /etc/app/key
