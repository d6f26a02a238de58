#!/usr/bin/env bash
# Sets up what the test cluster needs, in DIR. It does only what has not been done before.
#
#   scripts/cluster.sh DIR
#
# DIR/rootfs   Debian 12, the system of every host
# DIR/conda-*  Kubernetes, etcd and Helm, from conda-forge
# DIR/bin      those and Debian's containerd, to which make adds the stand-ins; each host has it as /opt/standin
#
# MIRROR       Debian's archive
set -euo pipefail

fail() {
	echo "cluster.sh: $*" >&2
	exit 2
}

(($# == 1)) || fail "usage: scripts/cluster.sh DIR"
((EUID == 0)) || fail "the test cluster needs root"
PATH=$PATH:/usr/sbin:/sbin
mkdir -p "$1/bin"
dir=$(realpath "$1")
# Checkouts may share DIR.
exec 9>"$dir/lock"
flock 9

for program in /usr/bin/containerd /usr/lib/cni/bridge; do
	[[ -x $program ]] || fail "$program is missing: install containerd and containernetworking-plugins from Debian 12"
done

make_rootfs() {
	[[ ! -d $dir/rootfs ]] || return 0
	command -v mmdebstrap >/dev/null || fail "mmdebstrap is missing: install that package"
	rm -rf --one-file-system "$dir/rootfs.part"
	# busybox and nginx are there to be put into images.
	mmdebstrap --quiet --variant=essential --format=directory --dpkgopt=force-unsafe-io \
		--include=busybox-static,conntrack,curl,dbus,iproute2,iptables,kmod,mount,nginx,procps,runc,systemd,systemd-sysv \
		bookworm "$dir/rootfs.part" "deb ${MIRROR:-http://deb.debian.org/debian} bookworm main"
	rm "$dir/rootfs.part/etc/systemd/system/multi-user.target.wants/nginx.service"
	mv "$dir/rootfs.part" "$dir/rootfs"
}

# Usage: from_conda_forge PREFIX PACKAGE... Each prefix can hold only one Helm.
from_conda_forge() {
	local prefix=$dir/conda-$1
	shift
	[[ $(cat "$prefix/wanted" 2>/dev/null) != "$*" ]] || return 0
	command -v micromamba >/dev/null || fail "micromamba is needed to install $* from conda-forge"
	rm -rf "$prefix"
	micromamba create -qy -p "$prefix" -c conda-forge "$@"
	echo "$*" >"$prefix/wanted"
}

# Usage: provide FILE NAME
provide() {
	[[ $dir/bin/$2 -ef $1 ]] || cmp -s "$1" "$dir/bin/$2" || ln -fL "$1" "$dir/bin/$2" 2>/dev/null || cp --remove-destination "$1" "$dir/bin/$2"
}

make_rootfs
from_conda_forge kubernetes kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4 kubernetes-helm=4
from_conda_forge helm3 kubernetes-helm=3
for program in etcd etcdctl helm kube-{apiserver,controller-manager,proxy,scheduler} kubectl kubelet; do
	provide "$dir/conda-kubernetes/bin/$program" "$program"
done
provide "$dir/conda-helm3/bin/helm" helm3
for program in containerd containerd-shim-runc-v2 ctr; do
	provide "/usr/bin/$program" "$program"
done
