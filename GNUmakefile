# The pinned programs live in a cache outside the checkout.
TOOLS ?= $(or $(PREFLIGHT_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/terraform-provider-preflight)
export PREFLIGHT_TOOLS = $(TOOLS)

SCENARIO ?=
# For example: make test TESTFLAGS='-run TestGate -v'
TESTFLAGS ?=

.PHONY: build tools demo test lint

build:
	go build .

tools:
	scripts/install-tools.sh lab

demo: tools
	go run ./internal/lab/cmd/demo $(SCENARIO)

test: tools
	scripts/install-tools.sh peers
	go test -timeout 60m $(TESTFLAGS) ./...

lint:
	scripts/install-tools.sh lint
	go vet ./...
	$(TOOLS)/lint/bin/golangci-lint run ./...
