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
      <<: &status {type: array, minItems: 1, items: {type: integer, minimum: 200, maximum: 599}}
      description: The HTTP statuses that pass. By default those are 200 to 299.
    contains: {type: string, minLength: 1, x-private: true, description: "Text that must be in the first 16 MiB of the answer's body, or in what `run` prints to standard output."}
    method: {enum: [GET, HEAD, POST], description: "The request's method; by default GET, or POST with a `body`. A plan sends it too, so it must only read."}
    headers: &headers {type: object, x-private: true, additionalProperties: {type: string}, description: "The request's headers. `Host` is also the name that the server's certificate must have."}
    body: {type: string, x-private: true, description: The request's body.}
    username: &username {type: string, description: The name for basic authentication.}
    password: &password {type: string, x-private: true, description: The password for basic authentication.}
    ca: &ca {type: string, format: path, x-stays: true, description: "A PEM file on this host with the only authorities to trust, in place of the system's."}
    cert: &cert {type: string, format: path, x-stays: true, description: A PEM file on this host with a client certificate.}
    key: &key {type: string, format: path, x-stays: true, description: "The file with that certificate's key, if `cert` does not hold it."}
    insecure: &insecure {type: boolean, default: false, description: Whether to accept a certificate that cannot be verified.}
    proxy: &proxy {type: boolean, default: false, description: "Whether to obey `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. By default the server is reached directly."}
    cwd: *cwd
    env: *env
    user: *user
  x-example: |
    app-answers:
      check: {http: "http://localhost:8080/health", contains: ok, within: 1m}

request:
  description: >-
    An HTTP call that changes something. Like a `command`, it needs a guard, a trigger or `always: true`. A guard is a GET to the
    same server with the same headers and credentials, which a plan sends too. It fails at 404 and 410, and at an answer that does not match; any
    other status that it does not list is an error. Neither follows a redirect. The call may take 5 minutes unless it has a `timeout`.
    The answer is private if the call has a `username` or a `cert`, or if its query, its body or a header's name speaks of authorization,
    a cookie, a password, a secret, a token or an API key. For any other call, `sensitive: true` makes it so.
  type: object
  additionalProperties: false
  required: [url]
  x-exclusive: [[json, form, body]]
  properties:
    url: {type: string, minLength: 1, x-private: true, description: "An `http://` or `https://` address. No report shows its query."}
    method: {enum: [POST, PUT, PATCH, DELETE, GET], default: POST, description: The method. A plan never sends this call.}
    json: {type: [object, array], x-private: true, description: "A body to send as JSON."}
    form:
      type: object
      x-private: true
      additionalProperties: {type: [array, string], items: {type: string}}
      description: A body to send as a form. A list repeats its name.
    body: {type: string, x-private: true, description: "A body to send as it is. Give its `Content-Type` in `headers`."}
    status: {<<: *status, description: The HTTP statuses that are a success. By default those are 200 to 299.}
    unless:
      <<: &guard
        type: object
        additionalProperties: false
        x-private: true
        properties:
          url: {type: string, minLength: 1, description: "What to get, whole or relative to the call's own address, which is the default."}
          status: {<<: *status, description: The statuses that pass. By default those are 200 to 299.}
          contains: {type: string, minLength: 1, description: Text that the answer must hold.}
          json: {type: [object, array], description: What the answer must hold as JSON.}
      description: >-
        The call is not made if this GET passes. It may have a `url`, relative to the call's own, which is the default; a `status`; a text that the answer
        `contains`; and `json`, of which each key must match in the answer, and each item of a list must match some item. `{}` asks whether the address exists.
    only_if: {<<: *guard, description: "The call is made only if this GET passes. It has the fields of `unless`."}
    always: {type: boolean, default: false, description: "The call is made on every apply that its guards allow, triggered or not."}
    headers: *headers
    username: *username
    password: *password
    ca: *ca
    cert: *cert
    key: *key
    insecure: *insecure
    proxy: *proxy
  x-outputs:
    status: The answer's status. Where a guard has held the call back, each output is of that guard's answer.
    body: The answer's text, up to 16 MiB.
    json: That text as a value, or null if it is not JSON.
  x-example: |
    log-retention:
      request:
        url: http://localhost:9200/_ilm/policy/logs
        method: PUT
        json: {policy: {phases: {delete: {min_age: 30d}}}}
        unless:
          json: {logs: {policy: {phases: {delete: {min_age: 30d}}}}}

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
