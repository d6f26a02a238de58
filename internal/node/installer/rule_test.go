package installer

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestARuleSelectsByWhatTheKernelTells(t *testing.T) {
	t.Parallel()
	m := &machine{T: t, top: t.TempDir()}
	// ATA swaps each pair of letters.
	identity := strings.Repeat("\x00", 114) + "aSsmnu gSS D68 0VE O05G0 B" + strings.Repeat(" ", 14) + strings.Repeat("\x00", 418)
	m.plug("sda", drivetest.OnSATA, 500<<20, "device/model", "Samsung SSD 860 \n", "device/vpd_pg89", identity, "device/vpd_pg80", "\x00\x80\x00\x0a   S3Z1NB0")
	m.plug("sdb", drivetest.OnSAS, 900<<20, "device/model", "PERC H730 (v2)  \n")
	m.plug("sdc", drivetest.OnUSB, 16<<20)
	m.write("sys/devices/pci0000:00/0000:00:14.0/usb2/2-1/2-1.4/serial", "4C5300\n")
	m.plug("vda", drivetest.OnVirtio, 20<<20, "serial", "root-disk")
	m.plug("mmcblk0", drivetest.OnMMC, 32<<20, "device/name", "DG4032\n", "device/type", "MMC\n")
	m.plug("mmcblk0boot0", drivetest.OnMMC+"/mmcblk0", 4<<20)
	m.plug("mmcblk1", drivetest.OnMMC, 64<<20, "device/type", "SD\n")
	m.plug("sr0", drivetest.OnSATA, 700<<20)
	m.plug("nvme0n1", "virtual/nvme-subsystem/nvme-subsys0", 256<<20, "device/serial", "PHKS  \n")
	m.write("sys/devices/"+drivetest.OnNVMe+"/uevent", "")
	check(t, os.Symlink(m.path("sys/devices/"+drivetest.OnNVMe), m.path("sys/block/nvme0n1/device/nvme0")))
	m.plug("ram0", "virtual/block", 64<<20)
	check(t, os.RemoveAll(m.path("sys/block/ram0/device")))

	type list = []string
	for _, c := range []struct {
		rule bootspec.DriveRule
		want string
	}{
		{bootspec.DriveRule{}, "mmcblk0 nvme0n1 sda sdb vda"},
		{bootspec.DriveRule{Removable: true}, "mmcblk0 mmcblk1 nvme0n1 sda sdb sdc vda"},
		{bootspec.DriveRule{Devices: list{"/dev/s*"}}, "sda sdb"},
		{bootspec.DriveRule{Devices: list{"/dev/sd"}}, ""},
		{bootspec.DriveRule{Models: list{"samsung_ssd_860_evo_500gb"}}, "sda"},
		{bootspec.DriveRule{Models: list{"PERC*(v2)", "DG4032"}}, "mmcblk0 sdb"},
		{bootspec.DriveRule{Models: list{"PERC.H730*"}}, ""},
		{bootspec.DriveRule{Serials: list{"S3Z1NB0", "4C5300", "root-disk", "PHKS"}, Removable: true}, "nvme0n1 sda sdc vda"},
		{bootspec.DriveRule{Serials: list{"*"}}, "nvme0n1 sda vda"},
		{bootspec.DriveRule{Controllers: list{"0000:03:00.0", "0000:02:*"}}, "nvme0n1 sdb"},
		{bootspec.DriveRule{Transports: []bootspec.Transport{bootspec.SCSI}, Removable: true}, "sdb"},
		{bootspec.DriveRule{Transports: []bootspec.Transport{bootspec.SATA, bootspec.NVMe}}, "nvme0n1 sda"},
		{bootspec.DriveRule{Transports: []bootspec.Transport{bootspec.USB, bootspec.Virtio, bootspec.MMC}, Removable: true}, "mmcblk0 mmcblk1 sdc vda"},
		{bootspec.DriveRule{MinSize: 256 << 20, MaxSize: 500 << 20}, "nvme0n1 sda"},
		{bootspec.DriveRule{MinSize: 256<<20 + 1, Devices: list{"/dev/nvme*", "/dev/sdb"}}, "sdb"},
	} {
		var got []string
		for _, d := range drive.Describe(initrd.Disks(m.top)) {
			if d.Mismatch(c.rule, "os.install") == "" {
				got = append(got, strings.TrimPrefix(d.Device, "/dev/"))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v selects %v, not %s", c.rule, got, c.want)
		}
	}
}
