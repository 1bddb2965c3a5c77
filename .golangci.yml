version: "2"
run:
  build-tags: [real]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - funlen
    - gocognit
    - misspell
    - nestif
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read cannot lose anything. A file that was written is closed with its error checked.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Listener).Close
        - golang.org/x/sys/unix.Close
        - (*github.com/gofrs/flock.Flock).Close
        - (*github.com/trueup-dev/trueup/modules/lib/unpack.Reader).Close
    depguard:
      rules:
        # YAML's nodes stay in the loader, and in what reads or writes YAML of its own.
        yaml:
          list-mode: lax
          files: ["**/engine/**", "**/cmd/trueup/**", "!**/engine/export/**", "!$test"]
          deny: [{pkg: gopkg.in/yaml.v3, desc: a spec leaves the loader as JSON}]
    funlen: {lines: 70, statements: 45, ignore-comments: true}
    gocognit: {min-complexity: 25}
    nestif: {min-complexity: 6}
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true
    revive:
      rules:
        - name: context-as-argument
        - name: early-return
        - name: error-return
        - name: error-strings
        - name: exported
        - name: file-length-limit
          arguments: [{max: 350}]
          exclude: ["TEST"]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
  exclusions:
    rules:
      # A test tells one story from start to end, however long that is.
      - {path: _test\.go, linters: [funlen, gocognit, unparam]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
