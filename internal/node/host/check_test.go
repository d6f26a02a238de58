package host

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestCheck(t *testing.T) {
	const wants = "etc/systemd/system/multi-user.target.wants/"
	tarball := Needs{Arch: rke2.Arch(runtime.GOARCH), Install: rke2.Tarball}
	rpm := Needs{Arch: tarball.Arch, Install: rke2.RPM, OS: rke2.EL9}
	for name, test := range map[string]struct {
		needs            Needs
		add              files
		drop             string
		refusal, warning string
	}{
		"tarball":         {needs: tarball, add: files{tarballBinary: "", rpmBinary: "-> " + tarballBinary}},
		"rpm":             {needs: rpm, add: files{rpmBinary: "", tarballBinary: "-> " + rpmBinary}},
		"architecture":    {needs: Needs{Arch: "s390x"}, refusal: "built for " + runtime.GOARCH},
		"no systemd":      {needs: tarball, drop: "run", refusal: "systemd is not running"},
		"other release":   {needs: rpm, add: files{"etc/os-release": "ID=rhel\nVERSION_ID=10.0"}, refusal: "rpm.os: el10"},
		"no packages":     {needs: rpm, add: files{"etc/os-release": "ID=debian"}, refusal: "rke2.install: tarball"},
		"no os-release":   {needs: rpm, drop: "etc/os-release", refusal: "no /etc/os-release"},
		"over an RPM":     {needs: tarball, add: files{rpmBinary: ""}, refusal: "rke2.install: rpm"},
		"over a tarball":  {needs: rpm, add: files{tarballBinary: ""}, refusal: "rke2.install: tarball"},
		"RPM over /opt":   {needs: rpm, add: files{optBinary: ""}, refusal: optBinary},
		"hidden by /opt":  {needs: tarball, add: files{optBinary: ""}, refusal: "remove /opt/rke2"},
		"broken settings": {needs: tarball, add: files{rke2.ConfigFile: "a: ["}, refusal: rke2.ConfigFile},
		"clock":           {needs: Needs{Arch: tarball.Arch, NotBefore: time.Now().Add(time.Hour)}, warning: "clock"},
		"no route": {needs: tarball, drop: "proc/net/route", warning: "will add one", add: files{
			"proc/net/ipv6_route": "0 00 0 00 0 ffffffff 1 0 00200200 lo\n",
		}},
		"IPv6 route":     {needs: tarball, drop: "proc/net/route", add: files{"proc/net/ipv6_route": "0 00 0 00 fe80 400 1 0 3 eth0\n"}},
		"firewalld":      {needs: rpm, add: files{wants + "firewalld.service": "-> /gone"}, warning: "firewalld"},
		"masked":         {needs: rpm, add: files{wants + "firewalld.service": "", "etc/systemd/system/firewalld.service": "-> /dev/null"}},
		"nm-cloud-setup": {needs: rpm, add: files{wants + "nm-cloud-setup.timer": ""}, warning: "nm-cloud-setup"},
		"no iptables":    {needs: tarball, drop: "usr/sbin", warning: "iptables"},
		"SELinux":        {needs: tarball, add: files{"sys/fs/selinux/enforce": "1"}, warning: "SELinux"},
		"SELinux, RPMs":  {needs: rpm, add: files{"sys/fs/selinux/enforce": "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, true, files{
				"run/systemd/system/x": "", "usr/sbin/iptables": "",
				"etc/os-release": "ID=\"rocky\"\r\nID_LIKE=\"rhel centos fedora\"\r\nVERSION_ID='9.4'\r\n",
				"proc/net/route": "eth0\t00000000\t0100000A\t0003\t0\t0\t0\t00000000\t0\t0\t0\n",
			})
			f.put(test.add)
			if test.drop != "" {
				must(t, os.RemoveAll(f.Root+"/"+test.drop))
			}
			warnings, err := f.Check(test.needs)
			if test.refusal == "" {
				must(t, err)
			} else if says(t, err, test.refusal); !errors.Is(err, failure.Input) {
				t.Errorf("%v has no kind", err)
			}
			if got := strings.Join(warnings, "\n"); (got == "") != (test.warning == "") || !strings.Contains(got, test.warning) {
				t.Errorf("warned %q, want %q", got, test.warning)
			}
			f.ran()
		})
	}
}

func TestARootThatDoesNotExistPassesAndIsNotMade(t *testing.T) {
	f := newFixture(t, false, nil)
	f.Root += "/new"
	needs := Needs{Arch: "s390x", Install: rke2.RPM, OS: rke2.EL9, Space: map[string]int64{"/var": 1}}
	if warnings, err := f.Check(needs); err != nil || len(warnings) > 0 || f.Has("/") {
		t.Errorf("got %v, %v; root made: %t", warnings, err, f.Has("/"))
	}
	f.programs()
	needs.Space["/var"] = 1 << 60
	_, err := f.Check(needs)
	says(t, err, "dnf, which is not on PATH", "not enough free space for /var")
}

func TestMountsAreJudgedByFilesystem(t *testing.T) {
	f := newFixture(t, false, files{"var/lib/rancher": "-> /data", rke2.ConfigFile: "data-dir: /var/lib/rancher/r\n"})
	f.Syscalls.Statfs = func(path string) (rootdir.Filesystem, error) {
		if strings.HasPrefix(path, f.Root+"/data") {
			return rootdir.Filesystem{Device: 1, Free: 100, NoExec: true}, nil
		}
		return rootdir.Filesystem{Device: 2, Free: 100, ReadOnly: true}, nil
	}
	_, err := f.Check(Needs{Space: map[string]int64{"/var/lib/rancher/a": 60, "/data/b": 60, "/etc": 100}})
	says(t, err, "for /data/b, /var/lib/rancher/a: 120 B", "/var/lib/rancher/r is mounted noexec", "/usr/local is read-only")
	if strings.Contains(err.Error(), "/etc") {
		t.Errorf("what just fits was refused: %v", err)
	}
}

func TestFamilies(t *testing.T) {
	t.Parallel()
	for release, want := range map[[3]string]rke2.OS{
		{"almalinux", "rhel centos fedora", "10.0"}:    rke2.EL10,
		{"ol", "fedora", "8.10"}:                       rke2.EL8,
		{"centos", "rhel fedora", "7"}:                 "",
		{"amzn", "fedora", "2023"}:                     rke2.EL8,
		{"amzn", "centos rhel fedora", "2"}:            "",
		{"sl-micro", "suse", "6.1"}:                    rke2.SLEMicro,
		{"sles", "suse", "15.6"}:                       rke2.SLEMicro,
		{"opensuse-microos", "suse opensuse", "20260"}: rke2.MicroOS,
		{"ubuntu", "debian", "9"}:                      "",
	} {
		if got := (osRelease{"ID": release[0], "ID_LIKE": release[1], "VERSION_ID": release[2]}).family(); got != want {
			t.Errorf("%v is %q, want %q", release, got, want)
		}
	}
}
