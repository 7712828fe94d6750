GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
AGENT = bin/podagent
REGISTRY = bin/podregistry
PORT ?= 10250
TESTFLAGS ?=
BENCHFLAGS ?=
# The tests on a runtime mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 6
RUNTIMES ?= docker containerd

# The same for building, testing and linting, so that they share what is compiled.
export CGO_ENABLED = 0
export GOFLAGS := $(filter-out -trimpath,$(shell $(GO) env GOFLAGS 2>/dev/null)) -trimpath

WITH_TOOLS = bash '$(CURDIR)/scripts/with-tools.sh'

.PHONY: build build-agent build-registry dist install unit test test-containerd test-machines chaos soak fuzz lint bench run down clean

# bin/podagent, bin/podregistry and bin/criproxy: static and stripped.
build: build-agent build-registry
	$(GO) build -ldflags '-s -w' -o bin/criproxy ./cmd/criproxy

# gRPC's tracing would bring in templates, which stop the linker from dropping unused methods.
build-agent:
	$(GO) build -tags grpcnotrace -ldflags '-s -w -X main.version=$(VERSION)' -o '$(AGENT)' ./cmd/podagent

build-registry:
	$(GO) build -tags grpcnotrace -ldflags '-s -w -X main.version=$(VERSION)' -o '$(REGISTRY)' ./cmd/podregistry

# Tarballs, .deb packages and their checksums. ARCHES=amd64 and PACKAGES=podagent narrow it, and DIST moves it from dist/.
dist:
	VERSION='$(VERSION)' bash scripts/dist.sh

# Installs what `make build` wrote, so that root needs no Go.
install:
	sh deploy/install.sh '$(AGENT)'

# The tests that need no Docker. Some packages wait on the clock, so more run at once than there are cores.
unit:
	$(GO) test -short -vet=off -p 4 $(TESTFLAGS) ./...

# Every test, in the order of docs/testing.md.
test:
	@$(WITH_TOOLS) docker,machines $(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync=line suite-reboot

# The end-to-end suite on containerds that it starts itself, which takes root.
test-containerd:
	@$(WITH_TOOLS) containerd $(MAKE) --no-print-directory suite-containerd

# The same suite and the runtime contract, on private daemons of the Docker and containerd that a SUITE of Debian has today.
test-engines:
	@engines=$${PODAGENT_TEST_ENGINES:-$$(bash scripts/engines.sh '$(or $(SUITE),unstable)')} && \
	PODAGENT_TEST_ENGINES=$$engines $(MAKE) --no-print-directory --jobs=1 --keep-going $(RUNTIMES:%=engines-contract-%) $(RUNTIMES:%=engines-e2e-%)

# The packages on virtual machines. ARCH=arm64 emulates that.
test-machines:
	@PODAGENT_TEST_ARCH='$(ARCH)' $(WITH_TOOLS) machines $(MACHINE_TEST) -timeout 0 $(TESTFLAGS)

# `make lint` vets the code. Here vet would go over every dependency again, once for each way of building.
TEST = $(GO) test -tags e2e,grpcnotrace -vet=off -count=1 -timeout 30m -parallel $(PARALLEL) $(TESTFLAGS)
# The race detector is for tests that have the product in their own process. The others drive what `make build` wrote.
RACE_TEST = CGO_ENABLED=1 $(TEST) -race
PROGRAM_TEST = PODAGENT_TEST_BINARY='$(PODAGENT_TEST_BINARY)' PODAGENT_TEST_PODREGISTRY='$(PODAGENT_TEST_PODREGISTRY)' $(TEST)
# An emulated machine takes a whole core.
MACHINE_TEST = $(GO) test -tags e2e,grpcnotrace -vet=off -count=1 -parallel $$(nproc) ./e2e/machines
PODAGENT_TEST_BINARY ?= $(abspath $(AGENT))
PODAGENT_TEST_PODREGISTRY ?= $(abspath $(REGISTRY))

.PHONY: suite-busy suite-waiting suite-disk suite-cri-faults suite-cluster suite-reboot suite-containerd

# Each of these fills the machine, so they take turns. Beside the other suites, their calls would miss the product's own deadlines.
suite-busy: build
	$(RACE_TEST) -p 3 $$($(GO) list -tags e2e ./... | grep -v '^podagent/e2e') ./e2e/soak
	PODAGENT_TEST_RUNTIME=containerd $(PROGRAM_TEST) ./e2e
	PODAGENT_TEST_RUNTIME=docker $(PROGRAM_TEST) ./e2e

# The rest of e2e mostly waits. The longest go first.
suite-waiting: suite-busy
	$(PROGRAM_TEST) -p 2 $$($(GO) list -tags e2e ./e2e/survival ./e2e/engine ./e2e/postgres ./e2e/... | grep -Ev '^podagent/e2e(/soak|/crifaults|/cluster|/machines)?$$')

# The virtual machines' disk is built meanwhile. If that fails, their test says so.
suite-disk: suite-busy
	-bash scripts/machine-image.sh $$($(GO) env GOHOSTARCH)

# These two have deadlines of a few seconds, so they wait until the others are done.
suite-cri-faults: suite-waiting suite-disk
	$(RACE_TEST) ./e2e/crifaults

suite-cluster: suite-waiting suite-disk
	$(PROGRAM_TEST) ./e2e/cluster

# Beside other work, an emulated machine is too slow for its engine's deadlines.
suite-reboot: suite-cri-faults suite-cluster
	$(MACHINE_TEST) -timeout 20m $(TESTFLAGS) -run '^TestReboot$$'

suite-containerd: build-agent
	PODAGENT_TEST_RUNTIME=containerd $(PROGRAM_TEST) ./e2e

.PHONY: test-engines engines-contract-docker engines-contract-containerd engines-e2e-docker engines-e2e-containerd

# Run in a package's own folder, `go test` shows what it prints even if it passes: here, the versions.
engines-contract-docker:
	cd dockertools && $(TEST)

engines-contract-containerd:
	cd critools && $(TEST)

engines-e2e-docker engines-e2e-containerd: engines-e2e-%: build-agent
	cd e2e && PODAGENT_TEST_RUNTIME=$* $(PROGRAM_TEST)

# The long runs of docs/survival.md. Another SEED draws other faults.
SEED ?= 1
LONG = $(GO) test -tags e2e -count=1 -timeout 0 -v

chaos:
	PODAGENT_SIM_HISTORIES=10000 PODAGENT_SIM_SEED=$(SEED) $(LONG) -run '^TestSimulation$$' ./agent
	PODAGENT_SIM_HISTORIES=10000 PODAGENT_SIM_SEED=$(SEED) $(LONG) -run '^TestSimulationOfService$$' ./agent
	PODAGENT_CHAOS_FAULTS=200 PODAGENT_CHAOS_SEED=$(SEED) $(LONG) -parallel 4 -run '^TestChaos$$' ./e2e/engine

soak:
	PODAGENT_SOAK_PODS=2000 $(LONG) -run '^TestSoakOnDocker$$' ./e2e/soak

fuzz:
	bash scripts/fuzz.sh

lint:
	$(WITH_TOOLS) lint golangci-lint run --allow-serial-runners ./...
	cd tools && $(WITH_TOOLS) lint golangci-lint run --allow-serial-runners ./...

bench: build
	$(GO) build -tags grpcnotrace -o bin/bench ./bench
	bin/bench -agent bin/podagent $(BENCHFLAGS)
	$(GO) build -tags grpcnotrace -o bin/bench-registry ./bench/registry
	bin/bench-registry -registry bin/podregistry

# The demo: an agent in the background on manifests/examples.
run: build-agent
	@GO='$(GO)' PORT='$(PORT)' bash scripts/demo.sh up

down:
	@bash scripts/demo.sh down

clean:
	rm -rf bin dist
