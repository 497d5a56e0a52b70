version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  # "go vet" runs beside this, and has the same checks.
  disable:
    - govet
  settings:
    depguard:
      rules:
        folds-do-no-io:
          files:
            - "**/internal/fold/**"
            - "**/internal/projection/**"
            - "!$test"
          deny:
            - {pkg: github.com/jackc/pgx, desc: folds are pure; Postgres belongs in internal/store}
            - {pkg: github.com/nats-io, desc: folds are pure; NATS belongs in internal/bus}
            - {pkg: k8s.io/client-go, desc: folds are pure; Kubernetes clients belong in internal/kube}
            - {pkg: github.com/statusfold/statusfold/internal/platform/store, desc: folds are pure}
            - {pkg: github.com/statusfold/statusfold/internal/platform/bus, desc: folds are pure}
            - {pkg: github.com/statusfold/statusfold/internal/platform/kube, desc: folds are pure}
        services-embed-no-servers:
          files:
            - "**/cmd/{watcher,aggregator,writer}/**"
            - "**/internal/{pipeline,platform}/**"
            - "!$test"
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: only the CLI embeds servers}
            - {pkg: github.com/statusfold/statusfold/internal/local, desc: only the CLI embeds servers}
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/statusfold/statusfold

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
