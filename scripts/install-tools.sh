#!/bin/sh
# Installs the pinned programs that the lab and the checks need, from
# conda-forge, into a cache outside the checkout. A group that is already at
# these versions is left alone. nft, which conda-forge lacks, is the system's.
set -eu

tools=${PREFLIGHT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-preflight}
terraform=terraform=1.15.5
scripts=$(cd "$(dirname "$0")" && pwd)

die() {
	printf '%s\n' "$@" >&2
	exit 1
}

need_micromamba() {
	command -v micromamba >/dev/null 2>&1 || die \
		"micromamba is not on PATH. It installs the pinned programs into $tools." \
		"It is one file and needs no root: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

need_namespaces() {
	[ "$(uname -s)" = Linux ] || die "The lab needs Linux: it runs in its own user and network namespaces."
	# Without unshare(1) there is no way to ask; the lab reports a refusal itself.
	command -v unshare >/dev/null 2>&1 || return 0
	unshare -rnmpf --mount-proc true 2>/dev/null || die \
		"The lab needs unprivileged user namespaces, and this machine refuses them. As root, run whichever applies:" \
		"  sysctl -w kernel.apparmor_restrict_unprivileged_userns=0   # Ubuntu 23.10 and later" \
		"  sysctl -w kernel.unprivileged_userns_clone=1               # older Debian" \
		"  sysctl -w user.max_user_namespaces=15000                   # others" \
		"In a container, start it with --privileged."
}

installed() {
	[ "$(cat "$1/.pinned" 2>/dev/null)" = "$2" ]
}

# install NAME SPEC... makes $tools/NAME hold these packages.
install() {
	prefix=$tools/$1
	shift
	installed "$prefix" "$*" && return 0
	need_micromamba
	mkdir -p "$tools"
	(
		# Parallel make targets share the cache.
		if command -v flock >/dev/null 2>&1; then flock 9; fi
		installed "$prefix" "$*" && exit 0
		echo "Installing $* into $prefix" >&2
		rm -rf "$prefix"
		micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@" >&2
		echo "$*" >"$prefix/.pinned"
	) 9>"$tools/.lock"
}

# unpack_nft DIR puts the distribution's nftables, and the libraries that the system lacks, under DIR.
unpack_nft() (
	echo "Unpacking nftables into $1" >&2
	"$scripts/unpack-packages.sh" "$1/root" nftables || exit 1
	cat >"$1/bin/nft" <<-'WRAPPER'
		#!/bin/sh
		root=${0%/*}/../root
		for dir in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do libraries=${libraries:+$libraries:}$dir; done
		LD_LIBRARY_PATH=$libraries exec "$root/usr/sbin/nft" "$@"
	WRAPPER
	chmod +x "$1/bin/nft"
)

nft_works() { "$tools/nft/bin/nft" --version >/dev/null 2>&1; }

# install_nft only warns if it fails, since most of the lab runs without nft.
install_nft() {
	nft_works && return 0
	mkdir -p "$tools"
	(
		if command -v flock >/dev/null 2>&1; then flock 9; fi
		nft_works && exit 0
		rm -rf "$tools/nft"
		mkdir -p "$tools/nft/bin"
		if system=$(PATH=$PATH:/usr/sbin:/sbin command -v nft); then
			ln -s "$system" "$tools/nft/bin/nft"
		else
			unpack_nft "$(cd "$tools/nft" && pwd)" || true
		fi
		nft_works && exit 0
		rm -rf "$tools/nft"
		printf '%s\n' "nft is missing and could not be installed: conda-forge has none, and apt-get gave none." \
			"Tests and scenarios with a real pod network will fail. Install your system's nftables package, 1.0.1 or later, and run this again." >&2
	) 9>"$tools/.lock"
}

# install_nodes makes the disk of the real nodes again whenever its recipe changes.
install_nodes() {
	recipe=$(cat "$scripts/node-disk.sh" "$scripts/node-init.sh" "$tools/lab/.pinned" ${PREFLIGHT_COREDNS:+"$PREFLIGHT_COREDNS"} | cksum)
	installed "$tools/nodes" "$recipe" && return 0
	grep -qsx VERSION_CODENAME=bookworm /etc/os-release || die "The real nodes' disk is made from Debian 12's packages, and this is another system."
	echo "Building the nodes' disk in $tools/nodes" >&2
	"$scripts/node-disk.sh" "$tools/nodes" "$tools/lab/bin"
	echo "$recipe" >"$tools/nodes/.pinned"
}

[ $# -gt 0 ] || set -- lab
for group; do
	case $group in
	lab)
		need_namespaces
		install lab etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 coredns=1.8.4 \
			"$terraform" opentofu=1.11.5 moto=5.1.22 flask flask-cors
		# The last Kubernetes that mounts Secret tokens by default.
		install lab-1.20 kubernetes-server=1.20.3
		install_nft
		;;
	nodes)
		"$0" lab
		install_nodes
		;;
	peers) install peers terraform-provider-aws=6.46.0 terraform-provider-kubernetes=3.1.0 terraform-provider-helm=3.1.2 jq ;;
	# Terraform alone, for what needs no lab and so runs on any system.
	terraform) install terraform "$terraform" ;;
	lint) install lint golangci-lint=2.12.2 actionlint=1.7.12 shellcheck=0.11.0 ;;
	release) install release goreleaser=2.11.2 ;;
	*) die "unknown group: $group" "usage: $0 [lab|nodes|peers|terraform|lint|release]..." ;;
	esac
done
