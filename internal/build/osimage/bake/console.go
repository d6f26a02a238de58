package bake

import (
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/hostunits"
)

// console shows the banner above the login prompt. The link's name sorts before that of first boot's notice.
func (b *baker) console() error {
	b.install("bundler-console.service")
	b.put("/etc/issue.d/bundler-banner.issue", fstree.Symlink(bootspec.BannerFile))
	// agetty reads issue.d only if this file exists.
	if !b.has("/etc/issue") {
		b.write("/etc/issue", "\n")
	}
	// systemd starts a prompt on each serial console by itself, but not on the screen.
	if file := b.unitFile("getty@.service"); file != "" && !b.enabled("getty@tty1.service") {
		b.put(hostunits.UnitDir+"/getty.target.wants/getty@tty1.service", fstree.Symlink(file))
	}
	return nil
}
