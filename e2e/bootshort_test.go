//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestLongAShortenedImageStartsRKE2OnlyOnADriveOfItsSize(t *testing.T) {
	const size = 40 << 30
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("os: {size: 40GiB}\n", "raw", "out")...)
	disk := w.path("copy.raw")
	run(t, "cp", "--sparse=always", w.built("out", ".raw"), disk)
	if have := ocitest.Must(os.Stat(disk)).Size(); have > size-spareBytes {
		t.Fatalf("the image has %d bytes, so it was not shortened", have)
	}
	node := machine{name: "short", disk: disk, nics: []nic{{mac: serverMAC}}}

	g := node.powerOn(t)
	g.await(fmt.Sprintf("truncate -s %d FILE", size))
	g.expect("systemctl is-system-running --wait || true; systemctl is-active rke2-server || true", "^inactive$")
	g.shutDown()

	check(t, os.Truncate(disk, size))
	g = node.powerOn(t)
	checkNode(g, rke2.Server)
	g.shutDown()
	checkGPT(t, disk)
	checkAtRest(t, disk)
}
