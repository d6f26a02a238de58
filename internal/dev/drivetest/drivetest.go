// Package drivetest builds a /sys and a /dev of plain files, for tests of code that looks for drives.
package drivetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Directories of devices, as the kernel lays them out.
const (
	OnSATA   = "pci0000:00/0000:00:1f.2/ata1/host0/target0:0:0/0:0:0:0/block"
	OnSAS    = "pci0000:00/0000:00:01.0/0000:02:00.0/host3/target3:2:0/3:2:0:0/block"
	OnNVMe   = "pci0000:00/0000:00:1d.0/0000:03:00.0/nvme/nvme0"
	OnUSB    = "pci0000:00/0000:00:14.0/usb2/2-1/2-1.4/2-1.4:1.0/host6/target6:0:0/6:0:0:0/block"
	OnVirtio = "pci0000:00/0000:00:04.0/virtio1/block"
	OnMMC    = "platform/fe340000.mmc/mmc_host/mmc0/mmc0:0001/block"
)

// Plug adds a drive beneath top, and returns its open file. The drive is empty unless dev has a file of that name
// already. Attributes come in pairs of a name and a value.
func Plug(t testing.TB, top, name, at string, size int64, attributes ...string) *os.File {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sys := filepath.Join(top, "sys/devices", at, name)
	for _, dir := range []string{sys + "/queue", sys + "/device", top + "/sys/block", top + "/dev"} {
		check(os.MkdirAll(dir, 0o755))
	}
	attributes = append([]string{"size", fmt.Sprintln(size / 512), "queue/logical_block_size", "512\n"}, attributes...)
	for i := 0; i < len(attributes); i += 2 {
		check(os.WriteFile(filepath.Join(sys, attributes[i]), []byte(attributes[i+1]), 0o644))
	}
	check(os.Symlink(sys, filepath.Join(top, "sys/block", name)))
	file, err := os.OpenFile(filepath.Join(top, "dev", name), os.O_RDWR|os.O_CREATE, 0o644)
	check(err)
	t.Cleanup(func() { check(file.Close()) })
	check(file.Truncate(size))
	return file
}
