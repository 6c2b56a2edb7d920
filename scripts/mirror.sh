#!/bin/sh
# Builds the provider for each platform, such as linux_amd64, and adds it to a mirror.
set -eu
if [ $# -lt 3 ]; then
	echo "usage: $0 VERSION DIRECTORY PLATFORM..." >&2
	exit 2
fi
version=$1
mkdir -p "$2"
mirror=$(cd "$2" && pwd)
shift 2
cd "$(dirname "$0")/.."

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for platform; do
	GOOS=${platform%_*} GOARCH=${platform#*_} scripts/build.sh "$version" "$stage/program"
	go run ./internal/mirror/cmd "$mirror" "$version" "$platform" "$stage/program"
	echo "$mirror has $version for $platform"
done
