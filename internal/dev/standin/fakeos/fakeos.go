// Package fakeos makes a base of a few kilobytes that passes every check of a
// disk's build. Its programs are headers alone, so the disk does not boot.
package fakeos

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// KernelVersion is the release of the base's kernel.
const KernelVersion = "6.1.0-standin"

// Member is an entry of a tar.
type Member struct {
	tar.Header
	Body string
}

// File is a regular file that root owns.
func File(name string, mode int64, body string) Member {
	return Member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(body))}, body}
}

// Dir is a directory that root owns.
func Dir(name string, mode int64) Member {
	return Member{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

// Symlink is a symbolic link.
func Symlink(name, target string) Member {
	return Member{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// HardLink is another name for target.
func HardLink(name, target string) Member {
	return Member{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// Pack returns a plain tar. It panics at a member that no tar can hold.
func Pack(members ...Member) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		m.ModTime = time.Unix(1735689600, 0)
		must(w.WriteHeader(&m.Header))
		_, err := w.Write([]byte(m.Body))
		must(err)
	}
	must(w.Close())
	return out.Bytes()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Tar returns the base, less the members whose names start with one of omit, such as "usr/sbin/iptables".
func Tar(arch rke2.Arch, omit ...string) []byte {
	return Pack(slices.DeleteFunc(Members(arch), func(m Member) bool {
		return slices.ContainsFunc(omit, func(prefix string) bool { return strings.HasPrefix(m.Name, prefix) })
	})...)
}

// Members lists the base. It is laid out like Debian, and still has the build machine's ID, name and host key.
func Members(arch rke2.Arch) []Member {
	members := []Member{
		Symlink("bin", "usr/bin"), Symlink("sbin", "usr/sbin"), Symlink("lib", "usr/lib"),
		Dir("home", 0o755), Dir("root", 0o700), Dir("opt", 0o755), Dir("tmp", 0o1777), Dir("usr/local/bin", 0o755), Dir("var/lib", 0o755),
		Symlink("etc/os-release", "../usr/lib/os-release"), Symlink("usr/sbin/init", "../lib/systemd/systemd"),
		File("usr/lib/os-release", 0o644, "ID=standin\nID_LIKE=debian\nPRETTY_NAME=\"Stand-in OS\"\n"),
		File("etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\ndaemon:x:1:1::/:/sbin/nologin\n"),
		File("etc/group", 0o644, "root:x:0:\ndaemon:x:1:\nadm:x:4:\nsudo:x:27:\n"),
		File("etc/shadow", 0o600, "root:*:::::::\ndaemon:*:::::::\n"),
		File("etc/machine-id", 0o444, "0123456789abcdef0123456789abcdef\n"),
		File("etc/hostname", 0o644, "maker\n"),
		File("etc/ssh/ssh_host_ed25519_key", 0o600, "the maker's key\n"),
		File("etc/ssh/sshd_config", 0o644, "Include /etc/ssh/sshd_config.d/*.conf\n"),
		File("etc/ssl/certs/ca-certificates.crt", 0o644, ""),
	}
	for name := range strings.FieldsSeq(`bin/login bin/sh bin/sudo bin/systemctl bin/ssh-keygen sbin/agetty sbin/ip sbin/iptables sbin/modprobe sbin/sshd
		lib/systemd/systemd lib/systemd/systemd-udevd lib/systemd/systemd-networkd lib/systemd/systemd-networkd-wait-online`) {
		members = append(members, File("usr/"+name, 0o755, string(ELF(arch, elf.ET_EXEC))))
	}
	for name := range strings.FieldsSeq("ssh systemd-networkd systemd-networkd-wait-online systemd-resolved systemd-timesyncd") {
		members = append(members, File("usr/lib/systemd/system/"+name+".service", 0o644, "[Service]\nExecStart=/bin/sh\n\n[Install]\nWantedBy=multi-user.target\n"))
	}
	return append(members, boot(arch)...)
}

func boot(arch rke2.Arch) []Member {
	const modules, efiDir = "usr/lib/modules/" + KernelVersion, "usr/lib/systemd/boot/efi/"
	efi, program := map[rke2.Arch]string{rke2.AMD64: "x64", rke2.ARM64: "aa64"}[arch], string(PE(arch))
	members := []Member{
		File("boot/vmlinuz-"+KernelVersion, 0o644, program), File("boot/initrd.img-"+KernelVersion, 0o644, "never used"),
		File(efiDir+"linux"+efi+".efi.stub", 0o644, program), File(efiDir+"systemd-boot"+efi+".efi", 0o644, program),
		File(modules+"/modules.alias", 0o644, "alias virtio:d00000002v* virtio_blk\n"),
		File(modules+"/modules.builtin", 0o644, "kernel/fs/ext4/ext4.ko\nkernel/crypto/sha256_generic.ko\n"),
	}
	dep := "kernel/dm-verity.ko: kernel/dm-mod.ko\n"
	for name := range strings.FieldsSeq("dm-verity dm-mod squashfs overlay vfat br_netfilter bridge veth ahci usb-storage virtio_blk") {
		file := "kernel/" + name + ".ko"
		members = append(members, File(path.Join(modules, file), 0o644, string(ELF(arch, elf.ET_REL))))
		if !strings.Contains(dep, file+":") {
			dep += file + ":\n"
		}
	}
	return append(members, File(modules+"/modules.dep", 0o644, dep))
}
