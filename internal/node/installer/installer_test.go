package installer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

var wipeAll = bootspec.Rule{WipeData: true, WipeNode: true, DriveRule: bootspec.DriveRule{Removable: true}}

func TestTheOnlyEligibleDiskGetsTheImage(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	for sector, other := range map[int]string{512: "4096", 4096: "512"} {
		m := newMachine(t, bootspec.Rule{}, flashtest.Options{SectorSize: sector})
		disk := m.plug("nvme0n1", drivetest.OnNVMe, diskSize, "queue/logical_block_size", map[int]string{512: "512", 4096: "4096"}[sector])
		m.plug("sda", drivetest.OnSATA, diskSize, "queue/logical_block_size", other)
		m.plug("sdb", drivetest.OnSATA, m.table.Size-4096)
		m.plug("sdc", drivetest.OnUSB, diskSize)
		m.plug("sdd", drivetest.OnSAS, diskSize, "ro", "1")
		m.expect(Reboot, "nvme0n1", `nvme0n1 .* fits the rule, and is empty`, `sda .* build with os.sectorSize: `+other, `sdb .* too small`,
			`sdc .* is removable`, `sdd .* is read-only`, `sr0 .* is this installer's medium`, `installed edge on /dev/nvme0n1`)
		want := ocitest.Must(m.table.WithSecondRoot(m.raw))
		for _, r := range ocitest.Must(m.table.Used(want)) {
			if !bytes.Equal(ocitest.Must(io.ReadAll(r.Reader(disk))), ocitest.Must(io.ReadAll(r.Reader(want)))) {
				t.Errorf("the disk differs from the image in %+v", r)
			}
		}
	}
}

func TestARuleMustSelectOneDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, wipeAll, flashtest.Options{})
	m.expect(Stop, "", "no disk fits the rule", "sr0 .* medium", "nothing was written")
	m.plug("sda", drivetest.OnSATA, diskSize)
	m.otherNode(m.plug("sdb", drivetest.OnSATA, diskSize))
	m.expect(Stop, "", "ambiguous: /dev/sda and /dev/sdb fit it", "sda .* is empty", "sdb .* holds a node of another build")
}

func TestLateDevicesAreWaitedFor(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, bootspec.Rule{PowerOff: true}, flashtest.Options{})
	m.later[time.Minute] = func() { m.plug("sda", drivetest.OnSATA, diskSize) }
	m.later[time.Minute+8*time.Second] = func() { m.plug("sdb", drivetest.OnSAS, diskSize) }
	m.expect(Stop, "", "ambiguous")

	m.unplug("sdb")
	m.hear = func(line string) {
		if strings.HasPrefix(line, "checking /dev/sr0: 100%") {
			m.unplug("sda")
			m.plug("sdc", drivetest.OnSAS, diskSize)
		}
	}
	m.expect(Stop, "", "the disks changed while the medium was checked")
	m.hear = func(string) {}
	m.expect(PowerOff, "sdc")
}

func TestTheMediumIsNeverTheTarget(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	rule := wipeAll
	rule.Devices = []string{"/dev/sd*"}
	m := newMachine(t, rule, flashtest.Options{})
	m.stick("sda", bootspec.Personal{})
	m.expect(Stop, "", "no disk fits", "sda .* is this installer's medium")
	m.unplug("sr0")
	m.expect(Stop, "", "no disk fits")

	t.Log("a stick that cannot be told for the medium is not written either")
	ocitest.Must(openFile(t, m.path("dev/sda")).WriteAt(make([]byte, iso.HeadSize), 0))
	m.expect(Stop, "", "the installer's medium is not among the devices")
}

func TestAnISOInMemoryIsAMediumAndNeverATarget(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	const inMemory = "LNXSYSTM:00/LNXSYBUS:00/ACPI0012:00/ndbus0/region0/namespace0.0/block"
	m := newMachine(t, wipeAll, flashtest.Options{})
	m.unplug("sr0")
	check(t, os.Rename(m.path("dev/sr0"), m.path("dev/pmem0")))
	m.plug("pmem0", inMemory, ocitest.Must(m.cd.Stat()).Size())
	m.plug("pmem1", inMemory, diskSize)
	m.expect(Stop, "", "no disk fits", "pmem0 .* is this installer's medium", "pmem1 .* is read-only")
	m.plug("sda", drivetest.OnSATA, diskSize)
	m.expect(Reboot, "sda", "checking /dev/pmem0")
}

func TestWhatADiskHoldsIsLostOnlyIfTheRuleSaysSo(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	put := func(offset int64, data []byte) func(*machine, *os.File) {
		return func(_ *machine, disk *os.File) { ocitest.Must(disk.WriteAt(data, offset)) }
	}
	for name, c := range map[string]struct {
		fill func(*machine, *os.File)
		node bool
		// unwiped is the outcome without leave to wipe.
		unwiped Outcome
		says    string
	}{
		"a filesystem":      {fill: put(1080, []byte("\x53\xef")), says: "add data to os.install.wipe"},
		"a RAID superblock": {fill: put(diskSize-8192, []byte("\xfc\x4e\x2b\xa9")), says: "holds data"},
		"a node":            {fill: (*machine).otherNode, node: true, unwiped: Kept, says: "is left as it is"},
		"a node with only its backup table": {fill: func(m *machine, disk *os.File) {
			m.otherNode(disk)
			put(512, make([]byte, 512))(m, disk)
		}, node: true, unwiped: Kept, says: "add node to os.install.wipe"},
		"a node that was cut short": {fill: func(m *machine, _ *os.File) {
			m.otherNode(openFile(m, m.path("dev/sda")))
			m.write("sys/block/sda/size", "3000000")
		}, node: true, says: "may hold a node, but the disk is cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, allowed := range []bool{false, true} {
				m := newMachine(t, bootspec.Rule{WipeNode: c.node == allowed, WipeData: c.node != allowed}, flashtest.Options{})
				if c.fill(m, m.plug("sda", drivetest.OnSATA, diskSize)); allowed {
					m.expect(Reboot, "sda")
				} else {
					m.expect(c.unwiped, "", c.says)
				}
			}
		})
	}
}

func TestErasedFlashIsEmptyAndAnUnreadableDiskIsNot(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{})
	disk := m.plug("mmcblk0", drivetest.OnMMC, diskSize)
	check(t, disk.Truncate(flash.Edge))
	m.expect(Stop, "", "mmcblk0 cannot be read")
	for _, offset := range []int64{0, diskSize - flash.Edge} {
		ocitest.Must(disk.WriteAt(bytes.Repeat([]byte{0xff}, flash.Edge), offset))
	}
	m.expect(Reboot, "mmcblk0")
}

func TestAMediumLeftInTheMachineInstallsOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	rule := wipeAll
	rule.Devices, rule.PowerOff = []string{"/dev/sda"}, true
	m := newMachine(t, rule, flashtest.Options{})
	disk := m.plug("sda", drivetest.OnSATA, diskSize)
	m.expect(PowerOff, "sda")
	m.expect(Kept, "", "sda .* holds a node of this build")

	t.Log("the node grows and upgrades, and the kernel gives its name to another disk")
	ocitest.Must(gpt.Grow(disk, diskSize))
	ocitest.Must(disk.WriteAt(make([]byte, 4<<20), m.table.Partitions[bootspec.RootA].Offset))
	m.unplug("sda")
	m.plug("sdb", drivetest.OnSATA, diskSize)
	check(t, os.Rename(m.path("dev/sda"), m.path("dev/sdb")))
	m.plug("sda", drivetest.OnSAS, diskSize)
	m.expect(Kept, "", "/dev/sdb is left as it is")
}

func TestACutInstallationIsNoNodeAndIsDoneAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{})
	disk := m.plug("sda", drivetest.OnSATA, m.table.Size)
	for _, moment := range []string{"writing /dev/sda: 50%", "reading back /dev/sda: 50%"} {
		ctx, cut := context.WithCancel(t.Context())
		m.hear = func(line string) {
			if strings.HasPrefix(line, moment) {
				cut()
			}
		}
		_, err := m.run(ctx)
		cut()
		if _, found := gpt.Read(disk, m.table.Size); !errors.Is(err, context.Canceled) || !errors.Is(found, gpt.ErrForeign) {
			t.Fatalf("%s: %v; %v", moment, err, found)
		}
	}
	m.expect(Reboot, "sda", "sda .* is empty")

	t.Log("all but the last write had been made")
	ocitest.Must(disk.WriteAt([]byte("bundler: this copy is unfinished"), m.table.Partitions[bootspec.ESP].Offset))
	m.expect(Reboot, "sda", "sda .* holds an unfinished installation")
	m.expect(Kept, "", "sda .* holds a node of this build")

	t.Log("only the backup table had been written")
	ocitest.Must(disk.WriteAt(make([]byte, flash.Edge), 0))
	m.expect(Reboot, "sda", "sda .* is empty")
}

func TestADamagedMediumWritesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an ISO and writes disk images")
	}
	t.Parallel()
	m := newMachine(t, wipeAll, flashtest.Options{})
	m.otherNode(m.plug("sda", drivetest.OnSATA, diskSize))
	payload := ocitest.Must(bootspec.DecodePlan(m.plan)).Payload
	ocitest.Must(m.cd.WriteAt([]byte{1}, payload.Offset+payload.Size-1))
	m.expect(Stop, "", "sr0 does not hold what was built", "nothing was written")
	check(t, m.cd.Truncate(payload.Offset+payload.Size/2))
	m.expect(Stop, "", "sr0 cannot be read at byte", "nothing was written")
	check(t, fat.Overwrite(ocitest.Must(iso.ReadHead(m.cd)).Boot.Section(m.cd), bootspec.PersonalFile, make([]byte, bootspec.PersonalSize)))
	m.expect(Stop, "", "the medium /dev/sr0 is damaged")
}

func TestAStickHandsOnItsNodeAndToken(t *testing.T) {
	t.Parallel()
	m, personal := newMachine(t, bootspec.Rule{}, flashtest.Options{}), bootspec.Personal{Version: 1, Node: "s1", Token: "a-secret"}
	disk := m.plug("sda", drivetest.OnSATA, diskSize)
	m.stick("sdb", personal)
	m.expect(Stop, "", "/dev/sdb and /dev/sr0 hold this installer with different nodes or tokens")
	m.unplug("sr0")
	m.expect(Reboot, "sda", "on /dev/sda as s1")
	if got, err := diskfile.ReadPersonal(m.table.Partitions[bootspec.ESP].Reader(disk)); got != personal || strings.Contains(m.said, personal.Token) {
		t.Error(got, err, m.said)
	}
}

func TestTwoCopiesOfOneMediumWithARecoveryKeyAgree(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bootspec.Rule{}, flashtest.Options{})
	m.plug("sda", drivetest.OnSATA, diskSize)
	m.unplug("sr0")
	for _, name := range []string{"sdb", "sdc"} {
		m.stick(name, bootspec.Personal{Node: "s1", Recovery: &bootspec.Recovery{Keys: []bootspec.SlotKey{{Key: []byte("derived")}}}})
	}
	m.expect(Reboot, "sda", "on /dev/sda as s1")
}
