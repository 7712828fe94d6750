GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PORT ?= 10250
TESTFLAGS ?=
BENCHFLAGS ?=

# The race detector needs a working C compiler.
RACE ?= $(shell $(GO) build -race runtime/cgo >/dev/null 2>&1 && echo -race)

.PHONY: build unit test lint bench run down clean

# bin/podagent: static and stripped.
build:
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/podagent ./cmd/podagent

# The tests that need no Docker.
unit:
	$(GO) test $(TESTFLAGS) ./...

# Every test. Those on Docker build their own image.
test:
	$(GO) test $(RACE) -tags e2e -count=1 -timeout 20m $(TESTFLAGS) ./...

lint:
	golangci-lint run --allow-serial-runners ./...

bench: build
	CGO_ENABLED=0 $(GO) build -o bin/bench ./bench
	bin/bench -agent bin/podagent $(BENCHFLAGS)

# The demo: an agent in the background on manifests/examples.
run: build
	@GO='$(GO)' PORT='$(PORT)' bash scripts/demo.sh up

down:
	@bash scripts/demo.sh down

clean:
	rm -rf bin
