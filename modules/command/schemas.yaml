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

check:
  description: >-
    A test that something works: an HTTP address, a TCP port, or a program that only reads. An apply tries it after all that
    is above it, until it passes, and fails it with the last reason once `within` has passed; with `--undo-on-failure` that
    takes the run back. It is never a change. A plan tries it once, and defers it behind pending work and with `--no-exec`.
  type: object
  additionalProperties: false
  x-exclusive: [[http, tcp, run]]
  properties:
    http:
      type: string
      minLength: 1
      x-private: true
      description: >-
        An `http://` or `https://` address that must answer. A redirect is followed only if it stays at that scheme, host
        and port, and if `status` does not list it.
    tcp: {type: string, minLength: 1, description: "A `HOST:PORT` that must accept a connection."}
    run: {<<: *script, description: "A program that must exit with 0, as for `command`. One that cannot start fails at once."}
    within: {type: string, format: duration, default: 30s, description: "How long to go on trying. With `0s` it is tried once."}
    attempt_timeout:
      type: string
      format: duration
      description: "How long one try may take. By default that is 10s, and for `run` all of `within` if that is longer."
    status:
      type: array
      minItems: 1
      items: {type: integer, minimum: 200, maximum: 599}
      description: The HTTP statuses that pass. By default those are 200 to 299.
    contains: {type: string, minLength: 1, x-private: true, description: "Text that must be in the first 16 MiB of the answer's body, or in what `run` prints to standard output."}
    method: {enum: [GET, HEAD, POST], description: "The request's method; by default GET, or POST with a `body`. A plan sends it too, so it must only read."}
    headers: {type: object, x-private: true, additionalProperties: {type: string}, description: "The request's headers. `Host` is also the name that the server's certificate must have."}
    body: {type: string, x-private: true, description: The request's body.}
    username: {type: string, description: The name for basic authentication.}
    password: {type: string, x-private: true, description: The password for basic authentication.}
    ca: {type: string, format: path, x-stays: true, description: "A PEM file on this host with the only authorities to trust, in place of the system's."}
    cert: {type: string, format: path, x-stays: true, description: A PEM file on this host with a client certificate.}
    key: {type: string, format: path, x-stays: true, description: "The file with that certificate's key, if `cert` does not hold it."}
    insecure: {type: boolean, default: false, description: Whether to accept a certificate that cannot be verified.}
    proxy: {type: boolean, default: false, description: "Whether to obey `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. By default the server is reached directly."}
    cwd: *cwd
    env: *env
    user: *user
  x-example: |
    app-answers:
      check: {http: "http://localhost:8080/health", contains: ok, within: 1m}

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
