package host

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Needs is what a bundle requires of a node.
type Needs struct {
	Arch    rke2.Arch
	Install rke2.Install
	// OS is the distribution that the bundle's packages are for, or "" if it has none. Packages names them.
	OS       rke2.OS
	Packages []string
	// Space holds the bytes that will be written, by path on the node.
	Space map[string]int64
	// NotBefore is a time that is known to have passed.
	NotBefore time.Time
	// Baked means that RKE2 is in a disk's root, whose operating system was checked at the build.
	Baked bool
}

type findings struct {
	warnings []string
	errors   []error
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *findings) refuse(format string, args ...any) {
	f.errors = append(f.errors, failure.Input.Errorf(format, args...))
}

// Check reports every unmet need at once. It writes nothing and runs nothing.
func (h *Host) Check(n Needs) (warnings []string, err error) {
	var f findings
	if h.Live() && !n.Baked {
		h.checkRunningSystem(n, &f)
	}
	switch {
	case n.Baked:
	case n.Install == rke2.RPM:
		h.checkForPackages(n, &f)
		h.checkForRPMInstall(&f)
	case n.OS != "":
		h.checkForPackages(n, &f)
		fallthrough
	default:
		h.checkForTarball(n, &f)
	}
	f.errors = append(f.errors, h.CheckSpace(n.Space))
	h.checkDataDir(&f)
	h.checkServices(&f)
	if now := time.Now(); now.Before(n.NotBefore) {
		f.warn("the clock says %s, but it is at least %s; set it, or certificates will not be valid across the cluster",
			now.UTC().Format(time.RFC3339), n.NotBefore.UTC().Format(time.RFC3339))
	}
	if h.RestorePending() {
		f.warn("an etcd restore is pending, and %s will not start before it; see %s", rke2.Server.Unit(), hostunits.RestorePending)
	}
	return f.warnings, errors.Join(f.errors...)
}

func (h *Host) checkRunningSystem(n Needs, f *findings) {
	if string(n.Arch) != runtime.GOARCH {
		f.refuse("the bundle is for %s and this machine is %s; use a bundle that was built for %[2]s", n.Arch, runtime.GOARCH)
	}
	if !h.Has("/run/systemd/system") {
		f.refuse("systemd is not running, and RKE2 is started by it; boot with systemd, or give --root to prepare another system's files")
	}
	if !h.hasDefaultRoute() {
		f.warn("there is no default route, which RKE2 needs even with no internet; the bundle's unit will add one before RKE2 starts")
	}
}

func (h *Host) hasDefaultRoute() bool {
	for line := range strings.Lines(h.Chroot().Text("/proc/net/route")) {
		if route := strings.Fields(line); len(route) > 7 && route[0] != "*" && route[1] == "00000000" && route[7] == "00000000" {
			return true
		}
	}
	for line := range strings.Lines(h.Chroot().Text("/proc/net/ipv6_route")) {
		// The kernel always lists an unreachable default on the loopback device.
		if route := strings.Fields(line); len(route) > 9 && route[1] == "00" && route[9] != "lo" {
			return true
		}
	}
	return false
}

func (h *Host) readOnly(name string) bool {
	found, err := h.Chroot().Filesystem(name)
	return err == nil && found.ReadOnly
}

func (h *Host) enforcesSELinux() bool {
	if h.Live() {
		return h.Chroot().Text("/sys/fs/selinux/enforce") == "1"
	}
	return slices.Contains(strings.Fields(h.Chroot().Text("/etc/selinux/config")), "SELINUX=enforcing")
}

func (h *Host) checkDataDir(f *findings) {
	s, err := h.settings()
	if err != nil {
		f.errors = append(f.errors, err)
		return
	}
	if found, err := h.Chroot().Filesystem(s.DataDir); err != nil {
		f.errors = append(f.errors, err)
	} else if found.NoExec {
		f.refuse("%s is mounted noexec, and RKE2 runs containerd and the kubelet from there; mount it with exec", s.DataDir)
	}
}

func (h *Host) checkServices(f *findings) {
	if h.enabled("nm-cloud-setup.service") || h.enabled("nm-cloud-setup.timer") {
		f.warn("nm-cloud-setup is enabled: it breaks pods' routes, and older RKE2 units refuse to start; " +
			"run systemctl disable nm-cloud-setup.service nm-cloud-setup.timer, and reboot")
	}
	if h.enabled("firewalld.service") {
		f.warn("firewalld is enabled, and its rules clash with the CNI's; run systemctl disable --now firewalld")
	}
}

// enabled reads systemd's symlinks and does not run systemctl, so it also works on a root that is not live.
func (h *Host) enabled(unit string) bool {
	const units = "/etc/systemd/system/"
	if mask, err := h.Chroot().Resolve(units + unit); err == nil && strings.HasSuffix(mask, "/dev/null") {
		return false
	}
	dirs, _ := h.Chroot().List(units)
	return slices.ContainsFunc(dirs, func(dir fs.DirEntry) bool {
		link, _ := h.Chroot().Lstat(units + dir.Name() + "/" + unit)
		return link != nil && strings.HasSuffix(dir.Name(), ".wants")
	})
}

// CheckSpace fails unless each filesystem has room for the bytes that will be written to its paths.
func (h *Host) CheckSpace(space map[string]int64) error {
	var f findings
	type demand struct {
		paths        []string
		needed, free int64
	}
	demands := map[uint64]demand{}
	for _, name := range slices.Sorted(maps.Keys(space)) {
		found, err := h.Chroot().Filesystem(name)
		if err != nil {
			f.errors = append(f.errors, err)
			continue
		}
		before := demands[found.Device]
		demands[found.Device] = demand{append(before.paths, name), before.needed + space[name], found.Free}
	}
	for _, device := range slices.Sorted(maps.Keys(demands)) {
		if d := demands[device]; d.needed > d.free {
			if len(d.paths) > 3 {
				d.paths = append(d.paths[:3], "others")
			}
			f.refuse("not enough free space for %s: %s is needed and the filesystem has %s; free %s there",
				strings.Join(d.paths, ", "), bytesize.Size(d.needed), bytesize.Size(d.free), bytesize.Size(d.needed-d.free))
		}
	}
	return errors.Join(f.errors...)
}
