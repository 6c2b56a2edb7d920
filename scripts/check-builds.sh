#!/bin/sh
# Compiles the product for macOS and Windows, and checks that a copy of the checkout
# in another folder gives the same bytes. The mirror refuses any others.
set -eu
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
version=$(scripts/version.sh)
scripts/mirror.sh "$version" "$stage/mirror" linux_amd64 darwin_arm64 windows_amd64

mkdir "$stage/another folder"
cp -R go.mod go.sum main.go internal scripts "$stage/another folder"
"$stage/another folder/scripts/mirror.sh" "$version" "$stage/mirror" linux_amd64
