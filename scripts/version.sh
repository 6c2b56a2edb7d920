#!/bin/sh
# Prints the version of the checkout: the latest release's, or before the first
# one 0.1.0, with the commit as build metadata unless this is the release itself.
set -eu
cd "$(dirname "$0")/.."

tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null || echo v0.1.0)
here=$(git describe --tags --exact-match --dirty --match 'v[0-9]*' 2>/dev/null || true)
commit=$(git describe --always --dirty=.dirty --exclude '*' 2>/dev/null || true)
if [ "$here" = "$tag" ] || [ -z "$commit" ]; then
	echo "${tag#v}"
else
	echo "${tag#v}+$commit"
fi
