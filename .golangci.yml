version: "2"

run:
  build-tags: [e2e]
  tests: true
  timeout: 15m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [podagent]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  exclusions:
    # Close, Flush, Remove and printing need not be checked.
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [bodyclose, unparam]
  settings:
    forbidigo:
      forbid:
        - pattern: ^(t|b|f|tb)\.Skip(f|Now)?$
          msg: a skipped test fails CI; a test that needs Docker takes the e2e build tag
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
    # Imports point one way: cmd -> (server, runtimes, registry) -> agent -> manifests.
    depguard:
      rules:
        manifests:
          files: ["${base-path}/manifests/**", "!$test"]
          deny:
            - {pkg: podagent/agent, desc: manifests is the lowest layer}
        inner-layers:
          files: ["${base-path}/manifests/**", "${base-path}/agent/**", "${base-path}/internal/**"]
          deny:
            - {pkg: podagent/server, desc: the agent does not know that HTTP serves it}
            - {pkg: podagent/dockertools, desc: the agent does not know which runtime it drives}
            - {pkg: podagent/critools, desc: the agent does not know which runtime it drives}
            - {pkg: podagent/registry, desc: the registry builds on the agent}
        server:
          files: ["${base-path}/server/**"]
          deny:
            - {pkg: podagent/dockertools, desc: only cmd picks a runtime}
            - {pkg: podagent/critools, desc: only cmd picks a runtime}
        runtimes:
          files: ["${base-path}/dockertools/**", "${base-path}/critools/**"]
          deny:
            - {pkg: podagent/server, desc: a runtime serves the agent alone}
            - {pkg: podagent/registry, desc: a runtime serves the agent alone}
        docker-client:
          files: ["$all", "!${base-path}/dockertools/**"]
          deny:
            - {pkg: github.com/docker/docker/, desc: only dockertools uses the Docker client}
        cri-api:
          files: ["$all", "!${base-path}/critools/**", "!${base-path}/e2e/**"]
          deny:
            - {pkg: k8s.io/cri-api, desc: only critools uses the CRI API}
        etcd-server:
          files: ["$all", "!$test", "!${base-path}/internal/etcdserver/**", "!${base-path}/internal/testkit/etcdtest/**"]
          deny:
            - {pkg: go.etcd.io/etcd/server, desc: only etcdserver and etcdtest embed etcd}
        single-node:
          files: ["${base-path}/cmd/podagent/**", "${base-path}/agent/**", "${base-path}/server/**", "!$test"]
          deny:
            - {pkg: podagent/internal/etcdserver, desc: the agent is only a client of etcd}
            - {pkg: podagent/internal/testkit/etcdtest, desc: the agent is only a client of etcd}
            - {pkg: podagent/registry, desc: the agent shares only internal/cluster with the registry}
        footprint:
          files: ["$all"]
          deny:
            - {pkg: github.com/google/cadvisor/manager, desc: its housekeeping costs CPU while idle}
            - {pkg: github.com/google/cadvisor/lib/manager, desc: its housekeeping costs CPU while idle}
            - {pkg: github.com/google/cadvisor/utils/cloudinfo, desc: it calls cloud metadata services}
            - {pkg: github.com/google/cadvisor/container/docker, desc: it links a second Docker client}
            - {pkg: github.com/moby/moby/, desc: it is a second Docker client}
