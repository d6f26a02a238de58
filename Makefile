GO ?= go
# For go test, as in: make test TESTFLAGS=-race
TESTFLAGS ?=

.PHONY: build install test e2e lint demo clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/bundler ./cmd/bundler

# Into GOBIN, by default ~/go/bin.
install:
	CGO_ENABLED=0 $(GO) install -trimpath ./cmd/bundler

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
demo: build
	@CGO_ENABLED=0 $(GO) run -trimpath ./internal/standin/demo

clean:
	rm -rf bin dist
