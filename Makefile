# The Go version that the module needs. An older go command fetches it by itself.
export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0
# The program is built with this flag. With it the tests share the program's compiled packages.
export GOFLAGS += -trimpath

PREFIX ?= /usr/local
ifndef VERSION
VERSION := $(shell .ci/version)
endif
LINTER_VERSION := v2.15.0
LINTER := .tools/golangci-lint-$(LINTER_VERSION)

# Linking the tests of all other packages, only to run none, would take minutes.
WITH_REAL_TESTS = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestReal' ./cmd ./engine ./examples ./modules ./schema)))
# PACKAGES and RUN narrow test-real and bench, as in `make bench RUN=Files`.
PACKAGES ?= $(WITH_REAL_TESTS)
RUN ?= .
ISOLATED := PATH="$(CURDIR)/.tools/bin:$$PATH:/usr/sbin:/sbin" go test -tags real -vet=off -count=1 -exec $(CURDIR)/testdata/isolate
REAL := $(ISOLATED) -timeout 25m
# Of the tests of the program, these use a server only to have a host, or not at all.
WITHOUT_INSTANCES := ^TestReal(Cosign|Bundle|Manual|Examples|Install|Version|Plugin|APowerCut|FleetsPage|Schedules|Scripts|Shop)

.PHONY: build demo test test-real real-tests real-tests-on-incus bench lint docs install clean

build:
	go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o bin/trueup ./cmd/trueup

demo: build
	@examples/demo/run bin/trueup

test:
	go test ./...
	@echo 'Left out: the tests against real servers, which need root. `make test-real` runs them.'

# Unless it is narrowed, it runs the tests of instances against Incus too, at the same time. SERVER=incus has any test use that.
test-real: build
	.ci/install test
ifeq ($(origin PACKAGES) $(RUN) $(SERVER),file . )
	$(MAKE) --no-print-directory --jobs 2 --keep-going real-tests real-tests-on-incus
else
	$(MAKE) --no-print-directory real-tests
endif

real-tests:
	$(REAL) -p 2 -run '^TestReal.*($(RUN))' $(PACKAGES)

real-tests-on-incus:
	SERVER=incus $(REAL) -p 1 -run '^TestReal' -skip '$(WITHOUT_INSTANCES)' ./modules/lxd/... ./cmd/trueup

bench: build
	.ci/install test bench
	@echo '| Work | Measured | Target | |'
	@$(ISOLATED) -timeout 60m -run '^$$' -bench '$(RUN)' -benchtime 1x ./cmd/bench > bin/bench.log 2>&1; \
		status=$$?; grep -o '| .*' bin/bench.log; [ $$status = 0 ] || cat bin/bench.log; exit $$status

lint: $(LINTER)
	go vet -tags real ./...
	$(LINTER) run

$(LINTER):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
	mv .tools/golangci-lint $@

docs:
	rm -rf docs/kinds
	go test ./cmd/trueup -run TestReference -update

install: build
	install -D -m 0755 bin/trueup $(DESTDIR)$(PREFIX)/bin/trueup

clean:
	rm -rf bin dist .tools

-include .ci/*.mk
