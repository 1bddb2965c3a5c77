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
    affects:
      type: array
      items: {type: string, format: path, x-stays: true}
      description: >-
        The only paths that it changes beside `creates`, each with all below it; `*` matches within a name, and `[]` is none. A plan doubts just those.
        Without it, a plan doubts what the command names, and marks the rest `recheck`.
    unless: {<<: *script, description: It does not run if this succeeds.}
    only_if: {<<: *script, description: It runs only if this succeeds.}
    always: {type: boolean, default: false, description: "It runs on every apply that its guards allow, triggered or not."}
    cwd: &cwd {type: string, format: path, x-stays: true, x-shell: dir, description: "The folder to run in; by default that of the state file, or / if `user` cannot enter that."}
    env: &env
      type: object
      x-private: true
      x-shell: env
      additionalProperties: {type: string}
      description: "More environment variables, for any guards too."
    user: &user {type: string, minLength: 1, description: "The user to run as, with that user's groups and home, and none of trueup's environment but PATH and the locale."}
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

probe:
  description: >-
    A question to the host: a program that only reads. It runs in a plan and in an apply, and is never a change or a
    barrier. A plan defers it, and what uses its outputs, while something that it requires or names is pending.
  type: object
  additionalProperties: false
  required: [run]
  properties:
    run: {<<: *script, description: "What to run, as for `command`."}
    parse:
      enum: [text, lines, json, yaml]
      default: text
      description: How to read what it prints into `value`. Text loses the space around it.
    exit_codes:
      type: array
      minItems: 1
      items: {type: integer, minimum: 0, maximum: 125}
      default: [0]
      description: The exit codes that are an answer. Any other is a failure.
    cwd: *cwd
    env: *env
    user: *user
  x-outputs:
    value: What it printed, as `parse` reads it.
    stdout: What it printed, up to 16 MiB. A single line has no line ending.
    exit_code: Its exit code.
  x-example: |
    kernel:
      probe: {run: [uname, -r]}

assert:
  description: >-
    A condition that must hold. If it is known when the files are loaded, a false one is a problem of the state, and
    nothing runs. If it waits for an output or a secret, a false one fails the run, and all that follows it is skipped.
  type: object
  additionalProperties: false
  required: [that]
  properties:
    that: {type: boolean, description: The condition.}
    message: {type: string, description: What to say if it does not hold.}
  x-example: |
    has-memory:
      assert:
        that: ${{ facts.memory >= 64000000 }}
        message: The application needs 64 MB of memory.
