package bake

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/pkg/store"

	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const vendorUnits = "/usr/lib/systemd/system"

//go:embed units
var embedded embed.FS

func asset(name string) string {
	data, _ := embedded.ReadFile("units/" + name) // embedded files are always there
	return string(data)
}

// masked lists units that would write to the root or the ESP, ask questions, or look for updates. ldconfig would put
// its cache on the /etc overlay, where it would hide a later root's.
var masked = []string{
	"apt-daily-upgrade.timer", "apt-daily.timer", "bootc-fetch-apply-updates.timer", "bootloader-update.service",
	"dnf-makecache.timer", "dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service", "grub-common.service",
	"kdump.service", "ldconfig.service", "ostree-remount.service", "systemd-bless-boot.service", "systemd-boot-random-seed.service",
	"systemd-boot-system-token.service", "systemd-boot-update.service", "systemd-firstboot.service",
	"systemd-growfs-root.service", "systemd-remount-fs.service", "systemd-repart.service",
	"transactional-update.timer", "unattended-upgrades.service",
}

func (b *baker) units() error {
	b.install(bootspec.FirstBootUnit)
	for _, unit := range []string{hostunits.StartUnit, rke2.Server.Unit(), rke2.Agent.Unit()} {
		// RKE2 waits for first boot, since a server with incomplete settings would start a cluster of its own.
		b.write(vendorUnits+"/"+unit+".d/20-bundler-disk.conf", "[Unit]\nAfter="+bootspec.FirstBootUnit+"\nConditionPathExists="+bootspec.ReadyFile+"\n")
	}
	// When systemd detects a first boot, it enables every unit that no preset disables.
	b.write("/usr/lib/systemd/system-preset/00-bundler.preset", "disable "+rke2.Server.Unit()+"\ndisable "+rke2.Agent.Unit()+"\n")
	if b.root.Lstat("/tmp").IsDir() {
		b.install("tmp.mount")
	}
	for _, unit := range masked {
		b.mask(unit)
	}
	b.maskTPMUnits()
	// This generator would mount the ESP, which bundler-node writes to as a raw device.
	b.put("/etc/systemd/system-generators/systemd-gpt-auto-generator", fstree.Symlink("/dev/null"))
	// From systemd 256, this one has sshd listen to a virtual machine's host too, and fails on the console if it cannot.
	b.put("/etc/systemd/system-generators/systemd-ssh-generator", fstree.Symlink("/dev/null"))
	return nil
}

// install adds and enables one of the embedded units.
func (b *baker) install(unit string) {
	b.write(vendorUnits+"/"+unit, asset(unit))
	b.enable(unit)
}

func (b *baker) unitFile(unit string) string {
	return b.firstFile(vendorUnits+"/"+unit, "/lib/systemd/system/"+unit)
}

// firstUnit returns the first of units that the base has, or "".
func (b *baker) firstUnit(units ...string) string {
	if i := slices.IndexFunc(units, func(unit string) bool { return b.unitFile(unit) != "" }); i >= 0 {
		return units[i]
	}
	return ""
}

func (b *baker) mask(unit string) {
	if b.unitFile(unit) != "" {
		b.put(hostunits.UnitDir+"/"+unit, fstree.Symlink("/dev/null"))
	}
}

func (b *baker) enabled(unit string) bool {
	return slices.ContainsFunc(b.root.Stat(hostunits.UnitDir).Names(), func(dir string) bool {
		return strings.HasSuffix(dir, ".wants") && b.root.Lstat(hostunits.UnitDir+"/"+dir+"/"+unit) != nil
	})
}

// enable imitates `systemctl unmask` and `enable`, but ignores Also=. It skips a unit that the root lacks.
func (b *baker) enable(units ...string) {
	for _, unit := range units {
		file := b.unitFile(unit)
		if file == "" {
			continue
		}
		if own := b.root.Lstat(hostunits.UnitDir + "/" + unit); own.IsSymlink() && own.Link == "/dev/null" {
			b.root.Remove(hostunits.UnitDir + "/" + unit)
		}
		for line := range strings.Lines(b.read(file)) {
			key, names, _ := strings.Cut(line, "=")
			for name := range strings.FieldsSeq(names) {
				switch strings.TrimSpace(key) {
				case "WantedBy":
					b.put(hostunits.UnitDir+"/"+name+".wants/"+unit, fstree.Symlink(file))
				case "Alias":
					b.put(hostunits.UnitDir+"/"+name, fstree.Symlink(file))
				}
			}
		}
	}
}

func (b *baker) upgrades() error {
	b.settings.OSVersion, b.settings.HealthSeconds = b.OSVersion, int64(b.HealthTimeout/time.Second)
	for _, key := range b.UpdateKeys {
		b.write(fmt.Sprintf("%s/%s.pub", bootspec.KeysDir, store.BlobOf(key).Digest.Hex()[:12]), string(key))
	}
	b.install("bundler-trial.service")
	b.install("bundler-trial.timer")
	b.install("bundler-restore.service")
	// The drop-in that a restore writes to /etc comes too late for the same boot, whose units are already loaded.
	b.write(vendorUnits+"/"+rke2.Server.Unit()+".d/21-bundler-restore.conf", hostunits.RestoreHold)
	return nil
}
