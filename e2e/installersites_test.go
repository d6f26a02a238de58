//go:build e2e && longboot

package e2e

import (
	"fmt"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestLongAnInstallerHandsOnASiteThatOutlastsAnUpgrade(t *testing.T) {
	berlin, renewed := fleetSite{"berlin", "192.0.2.10", "moin"}, fleetSite{"berlin", "192.0.2.10", "servus"}
	w := newDiskWorkspace(t, rke2.AMD64)
	w.writeFleet(berlin)
	w.run(w.diskArgs(fmt.Sprintf(fleetProfile, 1), "iso", "v1")...)
	w.writeFleet(renewed)
	w.run(w.diskArgs(fmt.Sprintf(fleetProfile, 2), "raw", "v2")...)
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	run(t, "cp", w.path("v2/sites/berlin.site"), w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	w.run(append([]string{"flash", w.built("v1", ".iso"), "berlin.iso", "--key", "edge.pub"}, berlin.flags("v1")...)...)

	drive := w.newDrive("drive.raw")
	machine{name: "installer", disk: w.path("berlin.iso"), device: "ide-cd"}.withDrive(drive, "virtio-blk-pci").powerOn(t).
		awaitInstalled(`installed edge on /dev/vda as berlin-1 at the site berlin, and read back`)
	m := machine{name: "berlin-1", disk: drive, nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}
	boot := func(s fleetSite, version string) *guest {
		t.Helper()
		g := m.powerOn(t)
		checkNode(g, rke2.Server)
		g.sh("bundler-node health --upgraded --wait 3m")
		g.expectSite(s)
		g.expect("cat "+layout.ManifestsDir+"/app.yaml", "version: "+version)
		return g
	}
	g := boot(berlin, "v1")
	if espHolds(t, drive, berlin.licence()) {
		t.Error("the secret is still on the drive's ESP")
	}
	g.sh(mountStick)
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar --site "+stick+"/berlin.site")
	reboot(boot(renewed, "v2"), "bundler-node rollback --reboot")
	boot(berlin, "v1")
}
