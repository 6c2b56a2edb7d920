#!/bin/sh
# Builds the program for GOOS and GOARCH. The bytes depend on the source, the version and
# Go's release, and not on the folder, the commit or the machine's C compiler.
set -eu
if [ $# -ne 2 ]; then
	echo "usage: $0 VERSION OUTPUT" >&2
	exit 2
fi
cd "$(dirname "$0")/.."
CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -buildid= -X main.version=$1" -o "$2" .
