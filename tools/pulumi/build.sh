#!/usr/bin/env bash
# Builds Pulumi's CLI, its YAML language host and its bridge for any Terraform
# provider into DIR, at the versions that go.mod pins. With DIR on PATH, and the
# bridge's version named in the project, Pulumi downloads nothing.
set -euo pipefail

if [[ $# -ne 1 ]]; then
	echo "usage: $0 DIR" >&2
	exit 2
fi
mkdir -p "$1"
dir=$(cd "$1" && pwd)
cd "$(dirname "$0")"

# build NAME MODULE PACKAGE VARIABLE stamps the module's version into VARIABLE,
# as Pulumi's own releases do.
build() {
	local version
	version=$(go list -m -f '{{.Version}}' "$2")
	echo "building $1 $version" >&2
	CGO_ENABLED=0 go build -ldflags "-s -w -X $4=$version" -o "$dir/$1" "$2/$3"
}

build pulumi github.com/pulumi/pulumi/pkg/v3 cmd/pulumi \
	github.com/pulumi/pulumi/sdk/v3/go/common/version.Version
build pulumi-language-yaml github.com/pulumi/pulumi-yaml cmd/pulumi-language-yaml \
	github.com/pulumi/pulumi-yaml/pkg/version.Version
build pulumi-resource-terraform-provider github.com/pulumi/pulumi-terraform-bridge/v3 dynamic \
	github.com/pulumi/pulumi-terraform-bridge/v3/dynamic/version.version
