GO ?= go
# For go test, as in: make test TESTFLAGS=-race
TESTFLAGS ?=

# The static program for nodes, for both architectures, into the folder $(1).
define nodes
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build -trimpath -ldflags '-s -w' -o "$(1)/bundler-node-linux-$$arch" ./cmd/bundler-node || exit; \
	done
endef

.PHONY: build install test e2e lint demo clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/bundler ./cmd/bundler
	$(call nodes,bin)

# Into GOBIN, by default ~/go/bin.
install:
	CGO_ENABLED=0 $(GO) install -trimpath ./cmd/bundler
	$(call nodes,$(or $(shell $(GO) env GOBIN),$(firstword $(subst :, ,$(shell $(GO) env GOPATH)))/bin))

# Needs only Go.
test:
	$(GO) test $(TESTFLAGS) ./...

# Needs the programs that .ci/run lists. Go's test cache cannot see them change.
e2e:
	$(GO) test -tags e2e -count=1 -timeout 45m $(TESTFLAGS) ./e2e/...

lint:
	golangci-lint run --allow-serial-runners ./...
	$(GO) vet ./...
	$(GO) vet -tags e2e ./...

# Needs only Go, and downloads nothing but Go modules.
demo:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/bundler ./cmd/bundler
	@CGO_ENABLED=0 $(GO) run -trimpath ./internal/standin/demo

clean:
	rm -rf bin dist
