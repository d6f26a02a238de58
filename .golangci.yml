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
    misspell:
      ignore-rules: [mosquitto]
    depguard:
      rules:
        # The order of the areas, from docs/internals/architecture.md. Each rule lists what lies above or beside its area.
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/pkg, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/spec, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/format, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/disk, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/artifact, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below base}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below base}
        pkg:
          list-mode: lax
          files: ["**/pkg/store/**", "**/pkg/fetch/**", "**/pkg/layout/**", "**/pkg/sign/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/spec, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/format, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/disk, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/artifact, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below pkg}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below pkg}
        spec:
          list-mode: lax
          files: ["**/internal/spec/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/format, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/disk, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/artifact, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below spec}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below spec}
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/disk, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/internal/artifact, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below format}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below format}
        disk:
          list-mode: lax
          files: ["**/internal/disk/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/format, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/internal/artifact, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below disk}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below disk}
        artifact:
          list-mode: lax
          files: ["**/internal/artifact/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below artifact}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below artifact}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below artifact}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below artifact}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below artifact}
        build:
          list-mode: lax
          files: ["**/internal/build/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below build}
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below build}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below build}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below build}
        ship:
          list-mode: lax
          files: ["**/internal/ship/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below ship}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below ship}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below ship}
        node:
          list-mode: lax
          files: ["**/internal/node/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/build, desc: it is not below node}
            - {pkg: github.com/bundler/bundler/internal/ship, desc: it is not below node}
            - {pkg: github.com/bundler/bundler/pkg/bundler, desc: it is not below node}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below node}
        library:
          list-mode: lax
          files: ["**/pkg/bundler/**", "!$test"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/node, desc: it is not below library}
            - {pkg: github.com/bundler/bundler/internal/cli, desc: it is not below library}
        shipped:
          list-mode: lax
          files: ["!$test", "!**/internal/dev/**", "!**/e2e/**"]
          deny:
            - {pkg: github.com/bundler/bundler/internal/dev, desc: nothing in dev is shipped}
        helm:
          list-mode: lax
          files: ["!**/internal/build/addon/chart/**"]
          deny:
            - {pkg: helm.sh/helm, desc: only the chart package may import Helm}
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
