#!/usr/bin/env bash
# Builds a Debian root filesystem that bundler can turn into a disk.
#
#   scripts/base.sh OUTPUT.tar
#
# DEBIAN           12 (the default), with systemd-networkd and timesyncd; or 13, with NetworkManager and chrony
# ARCH             amd64 (the default) or arm64
# KERNEL           generic (the default), or cloud: smaller, without SATA, USB, firmware or microcode
# PACKAGES         more packages, separated by spaces or commas
# MIRROR           Debian's archive
# SECURITY_MIRROR  its security updates; by default MIRROR with "-security" added, and none if empty
# EMULATE          no, to build for another architecture without running its programs
set -euo pipefail

fail() {
	echo "base.sh: $*" >&2
	exit 2
}

(($# == 1)) || fail "usage: scripts/base.sh OUTPUT.tar"
output=$1
arch=${ARCH:-amd64}
mirror=${MIRROR:-http://deb.debian.org/debian}
mirror=${mirror%/}
security=${SECURITY_MIRROR-$mirror-security}
PATH=$PATH:/usr/sbin:/sbin
# No file is later than this. With the same packages, the tar is then the same.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-1735689600}

[[ $arch == amd64 || $arch == arm64 ]] || fail "ARCH is $arch: use amd64 or arm64"
# Broadcom's tg3, Chelsio and Intel's E810 have their firmware in misc-nonfree, from which Debian 13 split intel-misc.
firmware=(firmware-{bnx2,bnx2x,misc-nonfree,qlogic,realtek})
case ${DEBIAN:-12} in
12) suite=bookworm services=(systemd-resolved systemd-timesyncd) ;;
13) suite=trixie services=(chrony login network-manager) firmware+=(firmware-intel-misc) ;;
*) fail "DEBIAN is $DEBIAN: use 12 or 13" ;;
esac
[[ $arch != amd64 ]] || firmware+=(amd64-microcode intel-microcode)
case ${KERNEL:-generic} in
generic) kernel=("linux-image-$arch" "${firmware[@]}") ;;
cloud) kernel=("linux-image-cloud-$arch") ;;
*) fail "KERNEL is $KERNEL: use generic or cloud" ;;
esac
command -v mmdebstrap >/dev/null || fail "mmdebstrap is missing: install that package"

packages=(
	"${kernel[@]}" apparmor ca-certificates dbus e2fsprogs iproute2 iptables kmod mount openssh-server sudo
	systemd systemd-boot-efi systemd-sysv udev "${services[@]}"
)
sources=("deb $mirror $suite main non-free-firmware")
[[ -z $security ]] || sources+=("deb $security $suite-security main non-free-firmware")
options=(--architectures="$arch" --format=tar --include="${packages[*]} ${PACKAGES:-}")

# In a hook, $1 is the new root.
# shellcheck disable=SC2016
if [[ ${EMULATE:-} == no ]]; then
	[[ $suite == bookworm ]] || fail "EMULATE=no works only for Debian 12"
	for program in depmod systemd-sysusers; do
		command -v $program >/dev/null || fail "$program is missing: install kmod and systemd"
	done
	options+=(
		--variant=extract --include='?essential' --include=mawk
		--setup-hook='for d in bin lib sbin; do mkdir -p "$1/usr/$d" && ln -s usr/$d "$1/$d"; done'
		--extract-hook="$(printf %q "$(realpath "$(dirname "$0")")/base-configure.sh")"' "$1"'
	)
else
	if [[ $arch != "$(dpkg --print-architecture)" ]] && ! arch-test "$arch" >/dev/null 2>&1; then
		fail "this machine cannot run programs for $arch: install qemu-user-static, binfmt-support and arch-test, or set EMULATE=no for a base that is fit for tests only"
	fi
	options+=(
		--variant=apt
		--dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io
		# A disk has bundler's initrd, so Debian's is never made.
		--essential-hook='chroot "$1" dpkg-divert --quiet --local --rename --add /usr/sbin/update-initramfs'
		--essential-hook='ln -s /bin/true "$1/usr/sbin/update-initramfs"'
		--customize-hook='rm "$1/usr/sbin/update-initramfs"'
		--customize-hook='chroot "$1" dpkg-divert --quiet --local --rename --remove /usr/sbin/update-initramfs'
		--customize-hook='cd "$1" && rm -f etc/hostname etc/.resolv.conf.*.bak etc/ssh/ssh_host_* initrd.img* var/cache/ldconfig/aux-cache'
		# Each node must have its own name towards a storage array.
		--customize-hook='cd "$1" && rm -f etc/nvme/hostnqn etc/nvme/hostid'
		--customize-hook='cd "$1" && if [ -d etc/iscsi ]; then echo GenerateName=yes >etc/iscsi/initiatorname.iscsi; fi'
		# This is the build machine's. A disk gets one that suits its network manager.
		--customize-hook='rm -f "$1/etc/resolv.conf"'
	)
fi

mkdir -p "$(dirname "$output")"
trap 'rm -f "$output.part"' EXIT
mmdebstrap "${options[@]}" "$suite" "$output.part" "${sources[@]}"
mv "$output.part" "$output"
