GO ?= go
# For go test, as in: make test TESTFLAGS=-v
TESTFLAGS ?=
# For make base, which also takes the variables that scripts/base.sh lists.
ARCH ?= amd64
# What the programs call themselves. To choose: make dist VERSION=v1.2.3
VERSION := $(shell sh scripts/version.sh)
# For make dist.
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST = dist
# For make upstream.
PROFILES = $(wildcard profiles/*.yaml)
# The bases of the disks that tests boot.
BUNDLER_TEST_BASE ?= dist/base/debian-amd64.tar
BUNDLER_TEST_BASE_13 ?= dist/base/debian13-amd64.tar
BUNDLER_TEST_BASE_ARM64 ?= dist/base/test-arm64.tar
# Where the test cluster's system and programs are kept. Several checkouts can share one directory.
# The underscore keeps go's ./... out of it.
BUNDLER_TEST_CLUSTER ?= dist/_cluster
# Where the benchmark keeps its programs and what it has packed, and does its work. It needs about 12 GiB.
BUNDLER_BENCH ?= dist/_bench

# The version is all that a program says of its checkout.
BUILDFLAGS = -trimpath -buildvcs=false
STAMP = -X github.com/bundler/bundler/internal/base/version.stamped=$(VERSION)

# Starts a command in the module of the test cluster's stand-ins. Its libraries are not optimised, which makes
# them quicker to compile. Building, testing and linting all use these flags, so that they are compiled once.
QUICKLY = -N -l -dwarf=false
IN_STANDIN = cd e2e/cluster/standin && CGO_ENABLED=0 GOFLAGS="$(BUILDFLAGS) '-gcflags=k8s.io/...=$(QUICKLY)' '-gcflags=github.com/...=$(QUICKLY)'"

WITH_BASES = BUNDLER_TEST_BASE=$(abspath $(BUNDLER_TEST_BASE)) BUNDLER_TEST_BASE_13=$(abspath $(BUNDLER_TEST_BASE_13))
RUN_BENCH = CGO_ENABLED=0 $(GO) run -trimpath ./internal/dev/bench -dir $(BUNDLER_BENCH) -base $(BUNDLER_TEST_BASE)

# The static program for nodes, for both architectures, into the directory $(1).
define nodes
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build $(BUILDFLAGS) -ldflags '-s -w $(STAMP)' -o "$(1)/bundler-node-linux-$$arch" ./cmd/bundler-node || exit; \
	done
endef

.PHONY: build install dist upstream base test test-short race e2e e2e-cluster cluster-setup e2e-long e2e-arm64 lint demo fuzz bench bench-small bench-setup bench-programs clean

build:
	CGO_ENABLED=0 $(GO) build $(BUILDFLAGS) -ldflags '$(STAMP)' -o bin/bundler ./cmd/bundler
	$(call nodes,bin)

# Into GOBIN, by default ~/go/bin.
install:
	CGO_ENABLED=0 $(GO) install $(BUILDFLAGS) -ldflags '$(STAMP)' ./cmd/bundler
	$(call nodes,$(or $(shell $(GO) env GOBIN),$(firstword $(subst :, ,$(shell $(GO) env GOPATH)))/bin))

# A tarball for each platform, and SHA256SUMS. Needs only Go.
dist:
	CGO_ENABLED=0 $(GO) run $(BUILDFLAGS) ./internal/dev/dist -go '$(GO)' -version '$(VERSION)' -o '$(DIST)' $(PLATFORMS)

# Debian, for profiles/disk.yaml. Needs mmdebstrap.
base:
	ARCH=$(ARCH) scripts/base.sh dist/base/debian$(filter-out 12,$(DEBIAN))-$(ARCH).tar

dist/base/debian-amd64.tar: scripts/base.sh
	ARCH=amd64 DEBIAN=12 scripts/base.sh $@

dist/base/debian13-amd64.tar: scripts/base.sh
	ARCH=amd64 DEBIAN=13 scripts/base.sh $@

dist/base/test-arm64.tar: scripts/base.sh
	ARCH=arm64 DEBIAN=12 KERNEL=cloud EMULATE=no scripts/base.sh $@

# Needs only Go.
test:
	$(GO) test $(TESTFLAGS) ./...

# The quick loop. It leaves out the slow tests, go vet, and the tests of the stand-ins and the example profiles.
# Linking takes longer than the tests do, so it keeps the test programs, and Go links only those that have changed.
test-short:
	$(GO) test -short -vet=off -ldflags=-s -o dist/_tests/ $(TESTFLAGS) $$($(GO) list ./cmd/bundler-node ./pkg/... ./internal/... ./docs | grep -v /internal/dev/)

# The packages that start goroutines, hold locks or write through one that does, under the race detector. Needs a C compiler.
# Left to itself, it would slow scrypt tenfold, and each command that a test runs would sleep for a second at its end.
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO) test -race -gcflags=golang.org/x/crypto/scrypt=-race=false \
		-timeout 45m $(TESTFLAGS) $$(grep -rlE --include='*.go' --exclude='*_test.go' \
		'^[[:space:]]*go [a-z]|\.Go\(|sync\.(RW)?Mutex|"sync/atomic"|stream\.(NewWriter|Pipe)|verity\.Seal' ./internal ./pkg | xargs -n 1 dirname | sort -u)

# Takes the variables that scripts/fuzz.sh lists, as in: make fuzz FUZZTIME=10s FUZZ=internal/format/rpm
fuzz:
	GO=$(GO) scripts/fuzz.sh

# Needs the programs that .ci/run lists. Go's test cache cannot see them change.
e2e: $(BUNDLER_TEST_BASE) $(BUNDLER_TEST_BASE_13)
	$(WITH_BASES) $(GO) test -tags e2e -count=1 -timeout 70m $(TESTFLAGS) ./e2e/...

# A real Kubernetes cluster, on hosts in namespaces; see docs/internals/test-cluster.md. Needs root.
# Its tests spend much of their time waiting, so three run at once.
e2e-cluster: cluster-setup
	$(IN_STANDIN) $(GO) test ./cmd/helm-job ./internal/release
	BUNDLER_TEST_CLUSTER=$(abspath $(BUNDLER_TEST_CLUSTER)) $(GO) test -tags cluster -count=1 -parallel 3 -timeout 45m $(TESTFLAGS) ./e2e/cluster/...

cluster-setup:
	scripts/cluster.sh $(BUNDLER_TEST_CLUSTER)
	$(IN_STANDIN) $(GO) build -ldflags=-s -o $(abspath $(BUNDLER_TEST_CLUSTER))/bin/ ./cmd/...

# The slowest boots, which .ci/run leaves out.
e2e-long: $(BUNDLER_TEST_BASE) $(BUNDLER_TEST_BASE_13)
	$(WITH_BASES) $(GO) test -tags e2e,longboot -count=1 -timeout 300m -run '^TestLong' $(TESTFLAGS) ./e2e

# Also needs qemu-system-arm, qemu-efi-aarch64 and kmod.
e2e-arm64: $(BUNDLER_TEST_BASE_ARM64)
	BUNDLER_TEST_BASE_ARM64=$(abspath $<) $(GO) test -tags e2e,arm64disk -count=1 -timeout 45m -run ARM64 $(TESTFLAGS) ./e2e

# Downloads several GB from the real upstream, into dist/upstream.
upstream: build
	sh scripts/upstream.sh $(PROFILES)

# The stand-ins are spared the linters that read the source of every library, which would add minutes.
lint:
	golangci-lint run --allow-serial-runners ./...
	$(GO) vet ./...
	$(GO) vet -tags e2e,arm64disk,longboot,cluster ./...
	$(IN_STANDIN) golangci-lint run --allow-serial-runners --disable bodyclose,govet,nilerr,staticcheck,unparam,unused ./...
	$(IN_STANDIN) $(GO) vet ./...

# Needs only Go, and downloads nothing but Go modules.
demo:
	CGO_ENABLED=0 $(GO) build $(BUILDFLAGS) -ldflags '$(STAMP)' -o bin/bundler ./cmd/bundler
	@CGO_ENABLED=0 $(GO) run -trimpath ./internal/dev/demo

# Needs the programs that scripts/bench.sh lists. As in: make bench BENCHFLAGS='-only build -rounds 9'
bench: bench-setup bench-programs $(BUNDLER_TEST_BASE)
	$(RUN_BENCH) $(BENCHFLAGS)

# The quick cases, on programs that are cut short, so that only its counts mean anything. It takes them from PATH and
# from what make cluster-setup has installed, and downloads none.
bench-small: bench-programs $(BUNDLER_TEST_BASE)
	PATH="$(abspath $(BUNDLER_TEST_CLUSTER))/conda-kubernetes/bin:$$PATH" $(RUN_BENCH) -installed -scale 0.02 -rounds 1 -warm-up=false \
		-only 'build|images|costly|capped|carry|push|serve|patch-(plain|gzip|addon)|sites' $(BENCHFLAGS)

bench-setup:
	scripts/bench.sh $(BUNDLER_BENCH)

bench-programs:
	CGO_ENABLED=0 $(GO) build $(BUILDFLAGS) -ldflags '$(STAMP)' -o bin/ ./cmd/bundler ./internal/dev/bench/floor ./internal/dev/bench/regzip
	CGO_ENABLED=0 GOARCH=amd64 $(GO) build $(BUILDFLAGS) -ldflags '-s -w $(STAMP)' -o bin/bundler-node-linux-amd64 ./cmd/bundler-node

# Also removes the bundles, disks and bases in dist.
clean:
	rm -rf bin dist
