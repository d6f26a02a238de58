package osbase_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func standIn(t *testing.T, changes ...fakeos.Member) *osbase.Base {
	return mustOpen(t, fakeos.Members(rke2.AMD64), changes)
}

func prepare(t *testing.T, base *osbase.Base, system profile.OS) []string {
	t.Helper()
	warnings, err := base.Prepare(&system)
	if err != nil {
		t.Fatal(err)
	}
	return warnings
}

func TestTheStandInGivesAKernelImage(t *testing.T) {
	t.Parallel()
	base := standIn(t)
	warnings := prepare(t, base, profile.OS{})
	k := ocitest.Must(kernel.Find(base.Root, rke2.AMD64, kernel.Wants{}))
	root := bootspec.Root{Blocks: 1, Hash: store.BlobOf(nil).Digest}
	_, err := uki.Build(uki.Parts{Stub: k.Stub, Kernel: k.Image, Initrd: ocitest.Must(k.Initrd([]byte("init"))), Version: k.Version, Root: root})
	if err != nil || len(warnings)+len(k.Warnings) > 0 {
		t.Error(err, warnings, k.Warnings)
	}
}

func TestAllThatIsLackingIsNamedWithItsPackage(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]string{
		"ID=ubuntu":                             "package iptables\n  ip: add the package iproute2\n",
		"ID=\"rocky\"\nID_LIKE=\"rhel centos\"": "package iptables-nft\n  ip: add the package iproute\n",
		"ID=sle-micro\nID_LIKE=suse":            "/bin/sh: add the package bash-sh",
		"":                                      "iptables (Debian), iptables-nft (EL) or iptables (SUSE)",
	} {
		changes := layer{file("usr/lib/os-release", release), file("usr/.wh.sbin", ""), file("usr/lib/.wh.systemd", ""), file("etc/selinux/config", "SELINUX=enforcing")}
		if strings.Contains(release, "suse") {
			changes = append(changes, link("usr/bin/sh", "absent"))
		}
		_, err := standIn(t, changes...).Prepare(&profile.OS{})
		expect.Error(t, err, failure.Input, want, "systemd: add", "udev: add", "modprobe: add", "NetworkManager: add", "os.selinux: disabled")
	}
}

func TestWhatIsNoBaseForThisMachineIsRefused(t *testing.T) {
	t.Parallel()
	_, err := mustOpen(t, fakeos.Members(rke2.ARM64)).Prepare(&profile.OS{})
	expect.Error(t, err, failure.Input, "built for arm64, not amd64")
	_, err = mustOpen(t, layer{dir("rootfs/usr")}).Prepare(&profile.OS{})
	expect.Error(t, err, failure.Input, "rootfs", "tar -C")
}

func TestSELinuxIsTurnedOffOnRequest(t *testing.T) {
	t.Parallel()
	base := standIn(t, file("etc/selinux/config", "# SELINUX=permissive\nSELINUX=enforcing\nSELINUXTYPE=targeted\n"))
	prepare(t, base, profile.OS{DisableSELinux: true})
	got := read(base.Root, "etc/selinux/config")
	if got != "# SELINUX=permissive\nSELINUX=disabled\nSELINUXTYPE=targeted\n" || !slices.Equal(base.KernelArgs, []string{"selinux=0"}) {
		t.Error(got, base.KernelArgs)
	}
}

func TestNoIdentitySurvives(t *testing.T) {
	t.Parallel()
	var changes layer
	for name := range strings.FieldsSeq(`etc/machine-id var/lib/dbus/machine-id etc/hostname etc/ssh/ssh_host_rsa_key etc/ssh/ssh_host_rsa_key.pub
		var/lib/systemd/random-seed etc/rancher/node/password .dockerenv run/.containerenv boot/initramfs-6.img lib/modules/6/initramfs.img`) {
		changes = append(changes, file(name, "of the maker"))
	}
	base := standIn(t, changes...)
	prepare(t, base, profile.OS{})
	if all := list(base.Root); strings.Contains(all, "maker") || !strings.Contains(all, " etc/machine-id= ") || !strings.Contains(all, "sshd_config=") {
		t.Error(all)
	}
}

func TestFstabKeepsOnlyWhatCannotHang(t *testing.T) {
	t.Parallel()
	kept := "# note\ntmpfs /tmp tmpfs defaults\nLABEL=data /data xfs ro,nofail 0 0\n"
	dropped := []string{"UUID=1 / ext4 nofail 0 1\n", "/dev/sda2 none swap nofail\n", "LABEL=x /srv\n"}
	base := standIn(t, file("etc/fstab", kept+strings.Join(dropped, "")))
	warnings := prepare(t, base, profile.OS{})
	if got := read(base.Root, "etc/fstab"); got != kept+"# "+strings.Join(dropped, "# ") || len(warnings) != 2 || strings.Join(base.DroppedVolumes, " ") != "/srv" {
		t.Error(got, warnings, base.DroppedVolumes)
	}
}

func TestBootcProgramsLeaveVar(t *testing.T) {
	t.Parallel()
	base := standIn(t, link("opt", "var/opt"), link("usr/local", "../var/usrlocal"), link("root", "var/roothome"), file("var/usrlocal/bin/tool", "1"))
	prepare(t, base, profile.OS{})
	root := base.Root
	if !root.Lstat("opt").IsDir() || list(root.Lstat("usr/local")) != "bin/ bin/tool=1" || root.Lstat("var/usrlocal").Link != "/usr/local" || root.Stat("root").Mode.Perm() != 0o700 {
		t.Error(list(root))
	}
}
