package flash

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

const sdb = "sys/devices/pci0000:00/block/sdb/"

// fakeSystem has the free disk sdb, 8:16, with one partition. "-> " makes a link.
func fakeSystem(t *testing.T, changes map[string]string) system {
	s := system(t.TempDir())
	files := map[string]string{
		sdb + "dev": "8:16\n", sdb + "size": "4194304\n", sdb + "ro": "0\n", sdb + "queue/logical_block_size": "4096\n",
		sdb + "device/vendor": "ATA     \n", sdb + "device/model": "Acme SSD  \n",
		sdb + "sdb1/dev": "8:17\n", sdb + "sdb1/partition": "1\n",
		"sys/dev/block/8:16": "-> " + sdb, "sys/dev/block/8:17": "-> " + sdb + "sdb1",
		"dev/sdb": "", "dev/sdb1": "", "dev/sdb10": "", "dev/disk/by-path/pci-0000:00:1f.2-ata-1-part1": "-> dev/sdb1",
		"proc/self/mountinfo": "30 1 8:170 / / rw shared:1 - ext4 /dev/sdb10 rw\n",
		"proc/swaps":          "Filename Type Size Used Priority\n/dev/sdb10 partition 1 0 -2\n",
	}
	maps.Copy(files, changes)
	for name, content := range files {
		check(t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
		if to, link := strings.CutPrefix(content, "-> "); link {
			check(t, os.Symlink(s.path(to), s.path(name)))
		} else {
			check(t, os.WriteFile(s.path(name), []byte(content), 0o644))
		}
	}
	return s
}

func TestAFreeDiskIsDescribed(t *testing.T) {
	t.Parallel()
	got, err := fakeSystem(t, nil).freeDisk("disk", "8:16")
	if want := (device{name: "/dev/sdb", model: "ATA Acme SSD", size: 2 << 30, sectorSize: 4096}); err != nil || got != want {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestADiskThatIsNotFreeIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	const mounts = "proc/self/mountinfo"
	for want, changes := range map[string]map[string]string{
		"name the whole disk, /dev/sdb":    {"sys/dev/block/8:16": "-> " + sdb + "sdb1"},
		"is a partition":                   {sdb + "dm/uuid": "part1-mpath-3600"},
		"that /sys is mounted":             {"sys/dev/block/8:16": "-> gone"},
		"blockdev --setrw /dev/sdb":        {sdb + "ro": "1\n"},
		"has no medium":                    {sdb + "size": "0\n"},
		"/dev/sdb is mounted on /;":        {mounts: "30 1 8:16 / / rw - ext4 /dev/root rw\n"},
		"sdb1 is mounted on /media/my usb": {mounts: `30 1 8:17 / /media/my\040usb rw - vfat /dev/sdb1 rw`},
		"`umount /dev/sdb1`":               {mounts: "30 1 0:45 / /data rw shared:2 - btrfs /dev/disk/by-path/pci-0000:00:1f.2-ata-1-part1 rw\n"},
		"`swapoff /dev/sdb1`":              {"proc/swaps": "Filename Type\n/dev/sdb1 partition 1 0 -2\n"},
		"held by /dev/mapper/vg-root":      {sdb + "sdb1/holders/dm-0/dm/name": "vg-root\n"},
		"`mdadm --stop /dev/md127`":        {sdb + "holders/md127/dev": "9:127\n"},
		"held by /dev/bcache0":             {sdb + "holders/bcache0/dev": "252:0\n"},
		"`losetup -d /dev/loop3`":          {"sys/block/loop3/loop/backing_file": "/dev/sdb1\n"},
	} {
		if _, err := fakeSystem(t, changes).freeDisk("disk", "8:16"); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPathThatIsNoTargetIsRefused(t *testing.T) {
	t.Parallel()
	s := fakeSystem(t, map[string]string{"edge.raw": "image", "alias": "-> edge.raw", "gone": "-> dev/sdz", "devices": "-> dev", "vm.raw": ""})
	check(t, os.MkdirAll(s.path("sys/block/loop1/loop"), 0o755))
	check(t, os.WriteFile(s.path("sys/block/loop1/loop/backing_file"), []byte(s.path("vm.raw")+"\n"), 0o644))
	for path, want := range map[string]string{
		"dev/sdz": "there is no device", "dev/disk/by-id/usb-x": "there is no device", "devices/sdz": "there is no device",
		"dev/sdb": "is a plain file", "gone": "broken symbolic link", "proc": "is a directory", "missing/copy.raw": "cannot make",
		"edge.raw": "the same file", "alias": "the same file", "vm.raw": "losetup -d /dev/loop1",
	} {
		if _, err := s.open(s.path(path), []string{s.path("edge.raw")}); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
