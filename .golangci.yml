version: "2"
run:
  build-tags: [e2e, arm64disk, longboot, cluster]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        public:
          list-mode: lax
          files: ["**/pkg/**", "!$test"]
          allow:
            - github.com/bundler/bundler/internal/bytesize
            - github.com/bundler/bundler/internal/failure
            - github.com/bundler/bundler/internal/spool
          deny:
            - pkg: github.com/bundler/bundler/internal
              desc: the public packages lie below every stage of a build
        shipped:
          list-mode: lax
          files: ["!$test", "!**/internal/standin/**"]
          deny:
            - pkg: github.com/bundler/bundler/internal/standin
              desc: stand-ins are for tests, the demo and benchmarks
        helm:
          list-mode: lax
          files: ["!**/internal/chart/**"]
          deny:
            - pkg: helm.sh/helm
              desc: Helm stays behind internal/chart, and so out of the node's program
    errcheck:
      # Messages to a terminal, and writers that cannot fail.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A deferred Close is for readers; a writer's Close is called, and checked, in line.
      - linters: [errcheck]
        source: "^\\s*defer .*\\.Close\\(\\)"
      # The cluster's helpers are general, whatever the present tests happen to pass them.
      - linters: [unparam]
        path: e2e/cluster/[^/]*_test\.go
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
