//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	bulkyFiles    = regexp.MustCompile(`usr/(lib/firmware|share/(doc|perl)|lib/[^/]+/(perl|gconv)|lib/udev/hwdb\.[a-z]+)(/|$)|/modules/[^/]+/kernel/.*\.ko`)
	neededModules = regexp.MustCompile(`/kernel/(arch/x86/crypto|crypto|lib|fs/(squashfs|overlayfs|ext4|jbd2|mbcache|efivarfs|fat|nls|autofs|quota)|` +
		`net/(bridge|802|llc|core)|drivers/(md/dm-(mod|verity|bufio)|virtio|(block|char|net)/virtio|net/(veth|net_failover)|nvdimm|acpi/nfit|dax))`)
)

// slimBase leaves out of the base what QEMU's machine does not need, since emulated firmware downloads slowly.
func (w *diskWorkspace) slimBase(base testBase) {
	w.t.Helper()
	w.useBase(base, func(name string) bool { return bulkyFiles.MatchString(name) && !neededModules.MatchString(name) })
}

// netbootMachine returns a machine with an empty drive, on the site's switch, whose firmware tries the network first.
func (w *diskWorkspace) netbootMachine(site privateNet) machine {
	w.t.Helper()
	site.ip("tuntap add tap0 mode tap", "link set tap0 master switch up")
	// A machine's own disk is first in its boot order, so that one is too small to matter.
	w.write("decoy.raw", strings.Repeat("\x00", 1<<20))
	return machine{name: "edge", disk: w.path("decoy.raw"), extra: []string{
		"-netdev", "tap,id=rack,ifname=tap0,script=no,downscript=no", "-device", "virtio-net-pci,netdev=rack,romfile=,bootindex=1,mac=" + serverMAC,
		"-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n",
	}}.withDrive(w.newDrive("drive.raw"), "virtio-blk-pci")
}

func (n privateNet) powerOn(m machine) (g *guest) {
	n.t.Helper()
	n.do(func() { g = m.powerOn(n.t) })
	return g
}

// awaitDownload is patient for each tenth, and not only for the whole.
func (s *netService) awaitDownload() {
	s.t.Helper()
	s.await("downloads from")
	for percent := 10; percent < 100; percent += 10 {
		s.await(fmt.Sprintf("sent %d%%", percent))
	}
	s.await("has downloaded the installer, ")
}

func TestLongAnEmptyMachineInstallsOverTheNetworkAndBoots(t *testing.T) {
	site, host := newRack(t)
	w := newDiskWorkspace(t, rke2.AMD64)
	w.slimBase(debian12)
	check(t, os.Mkdir(w.path("sites"), 0o755))
	w.write("sites/berlin.yaml", "apiVersion: bundler/site/v1\nname: berlin\ncluster: {nodes: [{name: s1, bootstrap: true, mac: '"+serverMAC+"'}]}\n")
	w.run(w.diskArgs("sites: [sites]\nsecrets: [{name: licence, path: "+licenceFile+"}]\n", "iso", "out")...)
	// The guest's shell is this base's own way in.
	server := host.start(w.workspace.command("netboot", w.built("out", ".iso"), "--interface", "eth0", "--key", "edge.pub", "--site", "out/sites/berlin.site", "--allow-no-login"))
	server.await("first-boot --secrets DIR\nlistening")

	m := w.netbootMachine(site)
	g := site.powerOn(m)
	server.awaitDownload()
	g.awaitInstalled(`installed edge on /dev/vd. at the site berlin, and read back`)
	g.expectShown(`/dev/pmem0 \(.*\) is this installer's medium`)
	expectIn(t, server.said(), `^s1 \(.*\): asks for PXE`)

	t.Log("the node waits for its secret, which the network did not carry")
	g = site.powerOn(m)
	g.await("the secret licence is missing|rke2 stand-in|this is the installer")
	g.expectShown("the secret licence is missing")
	g.sh("mkdir -m 700 /run/given && echo paid >/run/given/licence && bundler-node first-boot --secrets /run/given")
	g.await("rke2 stand-in: server is ready")
	reboot(g, "systemctl reboot")

	t.Log("the firmware tries the network again, gets no offer, and boots the drive")
	// This spares the minute for which the firmware asks for PXE.
	m.extra = append(m.extra, "-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n")
	g = site.powerOn(m)
	server.await("gets no second offer")
	checkNode(g, rke2.Server)
	g.expect("hostname; cat "+licenceFile+"; bundler-node status", "^s1$", "^paid$", "site berlin")
	expectIn(t, server.stop(0), `^`+serverMAC+` +s1 +downloaded `)
	if downloads := strings.Count(server.said(), "downloads from"); downloads != 1 {
		t.Errorf("the machine downloaded %d times", downloads)
	}
}

func TestLongDebian13InstallsOverTheNetwork(t *testing.T) {
	site, host := newRack(t)
	w := newDiskWorkspaceOn(t, rke2.AMD64, debian13)
	w.slimBase(debian13)
	w.run(w.diskArgs("", "iso", "out")...)
	server := host.start(w.workspace.command("netboot", w.built("out", ".iso"), "--interface", "eth0", "--key", "edge.pub", "--mac", serverMAC+"=shop-7", "--until-done"))
	server.await("listening")
	g := site.powerOn(w.netbootMachine(site))
	server.awaitDownload()
	server.wait(0)
	g.awaitInstalled(`installed edge on /dev/vd. as shop-7, and read back`)
}
