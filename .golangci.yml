version: "2"
run:
  build-tags: [real]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars, usetesting, wastedassign]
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
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: exported
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
