#!/bin/sh
# Prints the version of the checkout, which is that of the changelog's top entry.
# With a commit, it fails if the product has changed since then and the version has not risen.
set -eu
cd "$(dirname "$0")/.."

top_entry() { sed -n '/^## /{s/^## \([0-9]\{1,\}\.[0-9]\{1,\}\.[0-9]\{1,\}\)\([[:space:]].*\)\{0,1\}$/\1/p;q;}'; }

version=$(top_entry <CHANGELOG.md)
if [ -z "$version" ]; then
	echo 'The top entry of CHANGELOG.md must begin with its version, as in "## 1.2.3".' >&2
	exit 1
fi
echo "$version"
[ $# -gt 0 ] || exit 0

changed=$(git diff --name-only "$1" -- main.go go.mod go.sum internal modules \
	':!*_test.go' ':!*/testdata/*' ':!*.md' ':!internal/lab' ':!internal/docsgen' ':!internal/mirror')
before=$(git show "$1:CHANGELOG.md" 2>/dev/null | top_entry)
if [ -n "$changed" ] && [ "$(printf '%s\n' "$version" "$before" | sort -V | tail -n 1)" = "$before" ]; then
	printf '%s\n' "The product has changed since $1, so CHANGELOG.md needs an entry above $before:" "$changed" >&2
	exit 1
fi
