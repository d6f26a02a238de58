//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// newDrive makes an empty disk, with room for the image and spareBytes.
func (w *diskWorkspace) newDrive(name string) string {
	w.t.Helper()
	w.write(name, "")
	check(w.t, os.Truncate(w.path(name), spareBytes+4<<30))
	return w.path(name)
}

// withDrive adds a raw disk, which the firmware tries only after the machine's first.
func (m machine) withDrive(file, device string) machine {
	id := len(m.extra) + 1
	m.extra = append(m.extra[:len(m.extra):len(m.extra)],
		"-drive", fmt.Sprintf("if=none,id=drive%d,cache=unsafe,format=raw,file=%s", id, file),
		"-device", fmt.Sprintf("%s,drive=drive%d,bootindex=%[2]d", device, id))
	return m
}

// powerOnNode checks that the firmware passes over the installer, and starts a node as far as systemd.
func (m machine) powerOnNode(t *testing.T) *guest {
	t.Helper()
	g := m.powerOn(t)
	g.await(`this is the installer|this node cannot start|Welcome to`)
	g.expectShown("Welcome to")
	return g
}

// awaitInstalled fails as soon as the installer stops, which it would do for good.
func (g *guest) awaitInstalled(pattern string) {
	g.t.Helper()
	g.await(`installed edge on .*\n|the installer has stopped(?s:.*)\n`)
	g.expectShown(pattern)
	g.awaitOff()
}

func TestLongAnISOInstallsFromACDToAnEmptyDiskWhichThenBoots(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("", "iso", "out")...)
	image, drive := w.built("out", ".iso"), w.newDrive("drive.raw")
	m := machine{name: "edge", disk: image, device: "ide-cd"}.withDrive(drive, "virtio-blk-pci,serial=ONLY")
	m.extra = append(m.extra, "-device", "ide-cd,bus=ide.1") // a second CD drive, with no disc
	g := m.powerOn(t)
	g.awaitInstalled(`installed edge on /dev/vda, and read back`)
	g.expectShown(`/dev/sr. \(.*\) is this installer's medium`, `/dev/vda \(.*transport "virtio".*serial "ONLY"\) fits the rule, and is empty`)
	g.expectNoReadErrors()

	t.Log("the CD stays in the machine, and first in its boot order")
	g = m.powerOnNode(t)
	checkNode(g, rke2.Server)
	g.expectNoReadErrors()
	g.shutDown()
	checkGPT(t, drive)
	checkAtRest(t, drive)
}

// expectNoReadErrors fails if the kernel has complained of a read, or an empty CD drive is listed as a drive.
func (g *guest) expectNoReadErrors() {
	g.t.Helper()
	if noise := regexp.MustCompile(`(?m)^.*(I/O error|cannot be read|/dev/sr. .* is read-only).*$`).FindAllString(g.console(), -1); noise != nil {
		g.t.Errorf("%s has shown %d lines such as %q", g.name, len(noise), noise[0])
	}
}

func (g *guest) expectShown(patterns ...string) {
	g.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(g.console()) {
			g.t.Fatalf("%s has not shown %q", g.name, pattern)
		}
	}
}
