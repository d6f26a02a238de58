#!/bin/sh
# Does for an unpacked Debian root the least of what its packages' own scripts
# would do, with the host's programs. base.sh runs this when EMULATE is no.
set -eu
cd "${1:?usage: base-configure.sh ROOT}"
PATH=$PATH:/usr/sbin:/sbin

cp usr/share/base-passwd/passwd.master etc/passwd
cp usr/share/base-passwd/group.master etc/group
cp usr/share/libc-bin/nsswitch.conf etc/
cp usr/share/openssh/sshd_config etc/ssh/
sed 's/:.*/:*:20089:0:99999:7:::/' etc/passwd >etc/shadow
chmod 640 etc/shadow
echo 'u sshd - - /run/sshd' >usr/lib/sysusers.d/sshd.conf
systemd-sysusers --root "$PWD"

for stack in account auth password session session-noninteractive; do
	echo "${stack%-*} required pam_unix.so" >"etc/pam.d/common-$stack"
done
mkdir -p etc/ssl/certs usr/local/bin opt var/lib var/log
cat usr/share/ca-certificates/mozilla/*.crt >etc/ssl/certs/ca-certificates.crt
ln -sf ../run var/run
ln -sf mawk usr/bin/awk
for program in iptables ip6tables; do
	for suffix in '' -save -restore; do
		ln -sf xtables-nft-multi "usr/sbin/$program$suffix"
	done
done
ln -sf ../run/systemd/resolve/stub-resolv.conf etc/resolv.conf
SYSTEMCTL_SKIP_SYSV=1 systemctl --root "$PWD" enable ssh systemd-resolved systemd-timesyncd

for modules in usr/lib/modules/*; do
	depmod -b "$PWD" "${modules##*/}"
done
rm -rf etc/hostname usr/share/man usr/share/locale var/cache/apt/archives/*.deb
