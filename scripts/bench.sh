#!/usr/bin/env bash
# Installs the real programs that make bench packs, from conda-forge. It does only what has not been done before.
#
#   scripts/bench.sh DIR
#
# DIR/programs/kubernetes-VERSION  four releases of Kubernetes
# DIR/programs/helm-VERSION        two of Helm
# DIR/programs/tools               programs that stay the same from one release to the next
set -euo pipefail

fail() {
	echo "bench.sh: $*" >&2
	exit 2
}

(($# == 1)) || fail "usage: scripts/bench.sh DIR"
PATH=$PATH:/usr/sbin:/sbin
for program in containerd docker-registry gzip openssl runc skopeo time zstd; do
	type -P $program >/dev/null || fail "$program is missing: install Debian's package of that name"
done
mkdir -p "$1/programs"
dir=$(realpath "$1/programs")
# Checkouts may share DIR.
exec 9>"$dir/lock"
flock 9

# Usage: from_conda_forge PREFIX PACKAGE... The programs are for amd64 on any machine, since they are never run.
from_conda_forge() {
	local prefix=$dir/$1
	shift
	[[ $(cat "$prefix/wanted" 2>/dev/null) != "$*" ]] || return 0
	command -v micromamba >/dev/null || fail "micromamba is needed to install $* from conda-forge"
	rm -rf "$prefix"
	micromamba create -qy -p "$prefix" -c conda-forge --platform linux-64 --no-deps "$@"
	echo "$*" >"$prefix/wanted"
}

for version in 1.32.2 1.32.3 1.34.0 1.34.3; do
	from_conda_forge "kubernetes-$version" kubernetes-{client,node,server}"=$version"
done
for version in 4.1.0 4.1.1; do
	from_conda_forge "helm-$version" "kubernetes-helm=$version"
done
from_conda_forge tools crane=0.21.6 etcd=3.4 oras=1.2.3
