# The pinned programs live in a cache outside the checkout.
TOOLS := $(or $(PREFLIGHT_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/terraform-provider-preflight)
export PREFLIGHT_TOOLS := $(TOOLS)

BINARY = terraform-provider-preflight
VERSION = $(shell scripts/version.sh)
# Where install puts the command line.
BINDIR = $(HOME)/.local/bin
# Where mirror writes, and what for.
MIRROR = mirror
PLATFORMS = linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64

SCENARIO ?=
BENCH ?=
# For example: make test TESTFLAGS='-run TestGate -v'
TESTFLAGS ?=
RACE ?=
race = $(if $(filter 1,$(RACE)),-race)

# A package needs the lab if its TestMain calls lab.Main.
lab_packages = $(shell go list $(dir $(shell grep -rl --include='*_test.go' 'lab\.Main\b' ./internal)))
acceptance = $(shell go list ./internal/acceptance)
unit_packages = $(filter-out $(lab_packages),$(shell go list ./...))
# $(call gotest,FORMAT) is go test, with a line as each test or package ends. Only a failed test's log is shown, unless TESTFLAGS has -v.
gotest = go tool -modfile tools/go.mod gotestsum --format $(if $(filter -v,$(TESTFLAGS)),standard-verbose,$(1)) --format-hide-empty-pkg --

.PHONY: build install mirror snapshot tools demo bench test test-unit test-nodes test-pulumi test-aws lint docs docs-check

build:
	scripts/build.sh '$(VERSION)' '$(BINARY)'

install: build
	@scripts/install.sh '$(BINARY)' '$(VERSION)' '$(BINDIR)'

mirror:
	@scripts/mirror.sh '$(VERSION)' '$(MIRROR)' $(PLATFORMS)

# A release in dist/ that is not published. It is signed if GPG_FINGERPRINT is set.
snapshot:
	scripts/install-tools.sh release
	VERSION='$(VERSION)' $(TOOLS)/release/bin/goreleaser release --snapshot --clean --timeout 2h $(if $(GPG_FINGERPRINT),,--skip=sign)

tools:
	scripts/install-tools.sh lab

demo: tools
	$(if $(filter real-nodes,$(SCENARIO)),scripts/install-tools.sh nodes)
	$(if $(filter plan,$(SCENARIO)),scripts/install-tools.sh peers)
	go run ./internal/lab/cmd/demo $(SCENARIO)

bench: tools
	scripts/install-tools.sh peers
	go run ./internal/lab/cmd/bench $(BENCH)

# The acceptance tests run by themselves, because some assert how long things take.
# Go's test cache cannot see into the lab.
test: tools
	scripts/install-tools.sh peers
	@status=0; \
	$(call gotest,testname) -count 1 -p 3 -timeout 20m $(race) $(TESTFLAGS) $(filter-out $(acceptance),$(lab_packages)) $(unit_packages) || status=1; \
	$(call gotest,testname) -count 1 -timeout 60m $(race) $(TESTFLAGS) $(acceptance) && exit $$status

test-unit:
	@$(call gotest,pkgname) $(race) $(TESTFLAGS) $(unit_packages)

# Run nothing beside this: a guest that is short of CPU gives false findings.
test-nodes:
	scripts/install-tools.sh nodes
	@$(call gotest,testname) -count 1 -tags nodes -timeout 60m $(TESTFLAGS) ./internal/realnodes

test-pulumi: tools $(TOOLS)/pulumi/bin/pulumi-resource-terraform-provider
	go test -count 1 -tags pulumi -run '^TestPulumi$$' $(TESTFLAGS) ./internal/acceptance

$(TOOLS)/pulumi/bin/pulumi-resource-terraform-provider: tools/pulumi/go.sum
	tools/pulumi/build.sh $(@D)
	touch $@

# Creates resources in a real account: see docs/guides/testing.md. It has no time
# limit, because Go's would end the test without its clean-up.
test-aws:
	$(foreach name,PREFLIGHT_AWS_CLUSTER PREFLIGHT_AWS_ROLE_ARN PREFLIGHT_AWS_SUBNETS AWS_REGION,\
		$(if $($(name)),,$(error $(name) is not set: see docs/guides/testing.md)))
	scripts/install-tools.sh terraform
	TF_ACC=1 TF_ACC_TERRAFORM_PATH=$(TOOLS)/terraform/bin/terraform \
		go test -count 1 -tags realaws -timeout 0 -v $(TESTFLAGS) ./internal/realaws

lint:
	scripts/install-tools.sh lint
	go vet -tags pulumi,nodes ./...
	go vet -tags realaws ./internal/realaws
	$(TOOLS)/lint/bin/golangci-lint run --build-tags pulumi,nodes ./...
	$(TOOLS)/lint/bin/golangci-lint run --build-tags realaws ./internal/realaws
	PATH='$(TOOLS)/lint/bin':$$PATH actionlint .github/workflows/*.yml examples/complete/ci/github.yml
	$(TOOLS)/lint/bin/shellcheck scripts/action.sh scripts/build.sh scripts/check-builds.sh scripts/install.sh scripts/mirror.sh scripts/version.sh

docs:
	scripts/docs.sh write

docs-check:
	scripts/docs.sh check
