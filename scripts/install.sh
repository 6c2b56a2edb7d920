#!/bin/sh
# Puts a built provider in the directory that Terraform and OpenTofu both search
# without being configured to, and links it into BINDIR as the command line.
set -eu

die() {
	echo "$*" >&2
	exit 1
}

[ $# -eq 3 ] || die "usage: $0 BINARY VERSION BINDIR"
binary=$1 version=$2 bindir=$3

echo "$version" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+' || die "The version \"$version\" is not like 1.2.3, so Terraform would not find it."

case $(uname -s) in
Linux) os=linux ;;
Darwin) os=darwin ;;
*) die "This installs on Linux and macOS. For other systems, see docs/guides/getting-started.md." ;;
esac
case $(uname -m) in
x86_64 | amd64) arch=amd64 ;;
aarch64 | arm64) arch=arm64 ;;
*) die "This installs on amd64 and arm64, not on $(uname -m)." ;;
esac

dir=$HOME/.terraform.d/plugins/terraform.local/local/preflight/$version/${os}_$arch
provider=$dir/terraform-provider-preflight
replaced=
if [ -e "$provider" ] && ! cmp -s "$binary" "$provider"; then replaced=1; fi

mkdir -p "$dir" "$bindir"
# A rename leaves a running provider its old file. Terraform checksums all of
# $dir, so the copy is made outside it.
trap 'rm -f "$dir.new"' EXIT
install -m 755 "$binary" "$dir.new"
mv -f "$dir.new" "$provider"
echo "Provider terraform.local/local/preflight $version: $provider"

# Other tools are called preflight too.
link=$bindir/preflight
case $(readlink "$link" || true) in
*/terraform-provider-preflight) ;;
*) [ ! -e "$link" ] || die "$link is another program, so the command line was not installed. Choose another BINDIR." ;;
esac
ln -sf "$provider" "$link"
echo "Command line: $link"

case :$PATH: in
*:"$bindir":*) ;;
*) echo "$bindir is not on your PATH." ;;
esac
if [ -n "$replaced" ]; then
	echo "This replaced another build of $version, which lock files may name. A change to the product needs a new version in CHANGELOG.md."
fi
