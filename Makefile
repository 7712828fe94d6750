GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
AGENT = bin/podagent
PORT ?= 10250
TESTFLAGS ?=
BENCHFLAGS ?=
# The tests on a runtime mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 6

# The race detector needs a working C compiler.
RACE ?= $(shell $(GO) build -race runtime/cgo >/dev/null 2>&1 && echo -race)

TEST = $(GO) test $(RACE) -tags e2e -count=1 -timeout 20m -parallel $(PARALLEL) $(TESTFLAGS)

.PHONY: build build-agent dist install unit test test-containerd chaos soak fuzz lint bench run down clean

# bin/podagent, bin/podregistry and bin/criproxy: static and stripped.
build: build-agent
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w' -o bin/criproxy ./cmd/criproxy
	CGO_ENABLED=0 $(GO) build -tags grpcnotrace -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/podregistry ./cmd/podregistry

# gRPC's tracing would bring in templates, which stop the linker from dropping unused methods.
build-agent:
	CGO_ENABLED=0 $(GO) build -tags grpcnotrace -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o '$(AGENT)' ./cmd/podagent

# Tarballs, .deb packages and their checksums. ARCHES=amd64 narrows it, and DIST moves it from dist/.
dist:
	VERSION='$(VERSION)' bash scripts/dist.sh

# Installs what `make build` wrote, so that root needs no Go.
install:
	sh deploy/install.sh '$(AGENT)'

# The tests that need no Docker.
unit:
	$(GO) test $(TESTFLAGS) ./...

# Every test, with the end-to-end suite first on Docker and then on containerd.
# The packages in e2e take turns: each fills the machine, and would run another into its deadlines.
test:
	$(TEST) $$($(GO) list -tags e2e ./... | grep -v '^podagent/e2e')
	PODAGENT_TEST_RUNTIME=docker $(TEST) -p 1 ./e2e/...
	@$(MAKE) --no-print-directory test-containerd

# The end-to-end suite on containerds that it starts itself, which takes root.
test-containerd:
	PODAGENT_TEST_RUNTIME=containerd $(TEST) ./e2e

# The long runs of docs/survival.md. Another SEED draws other faults.
SEED ?= 1
LONG = $(GO) test -tags e2e -count=1 -timeout 0 -v

chaos:
	PODAGENT_SIM_HISTORIES=10000 PODAGENT_SIM_SEED=$(SEED) $(LONG) -run '^TestSimulation$$' ./agent
	PODAGENT_CHAOS_FAULTS=200 PODAGENT_CHAOS_SEED=$(SEED) $(LONG) -parallel 4 -run '^TestChaos$$' ./e2e/engine

soak:
	PODAGENT_SOAK_PODS=2000 $(LONG) -run '^TestSoakOnDocker$$' ./e2e/soak

fuzz:
	bash scripts/fuzz.sh

lint:
	CGO_ENABLED=0 GOFLAGS=-trimpath golangci-lint run --allow-serial-runners ./...
	cd tools && CGO_ENABLED=0 GOFLAGS=-trimpath golangci-lint run --allow-serial-runners ./...

bench: build
	CGO_ENABLED=0 $(GO) build -tags grpcnotrace -trimpath -o bin/bench ./bench
	bin/bench -agent bin/podagent $(BENCHFLAGS)
	CGO_ENABLED=0 $(GO) build -tags grpcnotrace -trimpath -o bin/bench-registry ./bench/registry
	bin/bench-registry -registry bin/podregistry

# The demo: an agent in the background on manifests/examples.
run: build-agent
	@GO='$(GO)' PORT='$(PORT)' bash scripts/demo.sh up

down:
	@bash scripts/demo.sh down

clean:
	rm -rf bin dist
