package initrd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	globalVendor = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
	loaderVendor = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
)

const (
	onNVMe = "0000:00:1d.0/0000:03:00.0/nvme"
	onUSB  = "0000:00:14.0/usb2/2-1/host0/block"
	// Boot entries with a title, and a device path to each of those.
	title    = "\x01\x00\x00\x00\x00\x00U\x00\x00\x00"
	fromNVMe = title + "\x01\x01\x06\x00\x00\x1d" + "\x01\x01\x06\x00\x00\x00" + "\x7f\xff\x04\x00"
	fromUSB  = title + "\x01\x01\x06\x00\x00\x14" + "\x03\x05\x06\x00\x01\x00" + "\x7f\xff\x04\x00"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a /sys and a /dev of plain files, with a clock that moves only in sleep.
type machine struct {
	*testing.T
	top     string
	elapsed time.Duration
	later   map[time.Duration]func()
	mend    func(Disk) error
}

func newMachine(t *testing.T) *machine {
	return &machine{T: t, top: t.TempDir(), later: map[time.Duration]func(){}}
}

func (m *machine) write(name, text string) {
	name = filepath.Join(m.top, name)
	check(m.T, os.MkdirAll(filepath.Dir(name), 0o755))
	check(m.T, os.WriteFile(name, []byte(text), 0o644))
}

func (m *machine) variable(name, vendor, value string) {
	m.write("sys/firmware/efi/efivars/"+name+"-"+vendor, "\x06\x00\x00\x00"+value)
}

func (m *machine) started(option string) {
	m.variable("BootCurrent", globalVendor, "\x0a\x00")
	m.variable("Boot000A", globalVendor, option)
}

func seal(t *testing.T, slot io.WriterAt, content byte) bootspec.Root {
	root, err := verity.Seal(slot, func(w io.WriterAt) (int64, error) {
		n, err := w.WriteAt(bytes.Repeat([]byte{content}, 2*bootspec.BlockSize), 0)
		return int64(n), err
	})
	check(t, err)
	return root
}

// plug adds a disk with a root full of content in slot A.
func (m *machine) plug(name, at string, content byte) (*os.File, *gpt.Table, bootspec.Root) {
	m.write("dev/"+name, "")
	file, err := os.OpenFile(filepath.Join(m.top, "dev", name), os.O_RDWR, 0)
	check(m.T, err)
	m.Cleanup(func() { check(m.T, file.Close()) })
	builder, err := gpt.New(file, gpt.Options{})
	check(m.T, err)
	root := seal(m.T, builder.Slot(), content)
	table, err := builder.Finish(root, verity.Size(root.Blocks), nil)
	check(m.T, err)
	sys := "devices/pci0000:00/" + at + "/" + name
	m.write("sys/"+sys+"/size", fmt.Sprintln(table.Size/512))
	m.write("sys/"+sys+"/queue/logical_block_size", "512\n")
	for _, p := range table.Partitions {
		part := fmt.Sprint(name, "p", p.Number)
		m.write("sys/"+sys+"/"+part+"/partition", fmt.Sprintln(p.Number))
		m.write("dev/"+part, "")
	}
	check(m.T, os.MkdirAll(filepath.Join(m.top, "sys/block"), 0o755))
	check(m.T, os.Symlink("../"+sys, filepath.Join(m.top, "sys/block", name)))
	return file, table, root
}

func (m *machine) find(root bootspec.Root) (bootspec.Booted, error) {
	found, err := Finder{
		Top: m.top, Scan: func() bool { return false }, RepairTable: m.mend,
		Now: func() time.Time { return time.Time{}.Add(m.elapsed) },
		Sleep: func(time.Duration) {
			m.elapsed += time.Second
			if event := m.later[m.elapsed]; event != nil {
				event()
			}
		},
	}.Find(root)
	return found.Booted, err
}

func TestTheSlotIsFoundByItsHash(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.plug("sda", onUSB, 3)
	file, table, inA := m.plug("nvme0n1", onNVMe, 1)
	inB := seal(t, table.Partitions[bootspec.RootB].Section(file), 2)
	for slot, root := range map[bootspec.Partition]bootspec.Root{bootspec.RootA: inA, bootspec.RootB: inB} {
		if got, err := m.find(root); err != nil || got.Slot != slot || got.Disk != "/dev/nvme0n1" || got.Devices[bootspec.Data] != "/dev/nvme0n1p4" {
			t.Errorf("%s: %+v, %v", slot, got, err)
		}
	}
}

func TestOfTwoCopiesTheOneThatWasStartedIsTakenEvenIfItComesLate(t *testing.T) {
	t.Parallel()
	for want, option := range map[string]string{"/dev/sda": fromUSB, "/dev/nvme0n1": fromNVMe} {
		m := newMachine(t)
		m.started(option)
		var root bootspec.Root
		if want == "/dev/sda" {
			_, _, root = m.plug("nvme0n1", onNVMe, 1)
			m.later[8*time.Second] = func() { m.plug("sda", onUSB, 1) }
		} else {
			_, _, root = m.plug("sda", onUSB, 1)
			m.later[8*time.Second] = func() { m.plug("nvme0n1", onNVMe, 1) }
		}
		if got, err := m.find(root); err != nil || got.Disk != want {
			t.Errorf("got %s (%v), want %s", got.Disk, err, want)
		}
	}
}

func TestCopiesThatCannotBeToldApartAreRefusedByName(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	_, _, root := m.plug("nvme0n1", onNVMe, 1)
	m.later[2*time.Second] = func() { m.plug("sda", onUSB, 1) }
	if _, err := m.find(root); err == nil || !strings.Contains(err.Error(), "/dev/nvme0n1 (") || !strings.Contains(err.Error(), "and /dev/sda (") {
		t.Error(err)
	}
}

func TestTheLoadersPartitionTellsApartDisksThatWereUpgradedToOneRoot(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	_, _, root := m.plug("nvme0n1", onNVMe, 1)
	file, table, _ := m.plug("sda", onUSB, 2)
	seal(t, table.Partitions[bootspec.RootB].Section(file), 1)
	guid := strings.ToUpper(table.Partitions[bootspec.ESP].GUID)
	m.variable("LoaderDevicePartUUID", loaderVendor, strings.Join(strings.Split(guid, ""), "\x00")+"\x00\x00\x00")
	if got, err := m.find(root); err != nil || got.Disk != "/dev/sda" {
		t.Error(got, err)
	}
}

func TestTheOnlyCopyIsTakenWhateverTheFirmwareSays(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.started(fromUSB)
	_, _, root := m.plug("nvme0n1", onNVMe, 1)
	if got, err := m.find(root); err != nil || got.Disk != "/dev/nvme0n1" {
		t.Error(got, err)
	}
}

func TestATableThatTheKernelRefusesIsMendedOnce(t *testing.T) {
	t.Parallel()
	for _, works := range []bool{true, false} {
		m, tries := newMachine(t), 0
		_, _, root := m.plug("sda", onUSB, 1)
		check(t, os.Remove(m.top+"/dev/sdap4"))
		m.mend = func(Disk) error {
			if tries++; !works {
				return os.ErrPermission
			}
			m.write("dev/sdap4", "")
			return nil
		}
		if _, err := m.find(root); tries != 1 || (err == nil) != works || !works && !errors.Is(err, os.ErrPermission) {
			t.Errorf("after %d tries: %v", tries, err)
		}
	}
}

func TestTheWaitEndsWithWhatWasWrongWithEachDisk(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	if _, err := m.find(bootspec.Root{}); err == nil || !strings.Contains(err.Error(), "no disk appeared") || m.elapsed != patience {
		t.Errorf("after %v: %v", m.elapsed, err)
	}
	m.plug("sda", onUSB, 2)
	m.plug("sdb", onUSB, 1)
	m.write("dev/sdb", "")
	check(t, os.Truncate(filepath.Join(m.top, "dev/sdb"), 1<<40))
	_, _, root := m.plug("sdc", onUSB, 1)
	m.write("sys/block/sdc/queue/logical_block_size", "4096")
	_, err := m.find(root)
	for _, want := range []string{"holds another root", "has none of bundler's", "sectors of 4096 bytes, and its image was built for 512"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}

func TestADiskIsFoundBeforeAndAfterItGrows(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	file, table, root := m.plug("sda", onUSB, 1)
	size := table.Size + 1<<30
	check(t, file.Truncate(size))
	m.write("sys/block/sda/size", fmt.Sprint(size/512))
	for range 3 {
		_, err := m.find(root)
		check(t, err)
		grown, err := gpt.Grow(file, size)
		check(t, err)
		if more := grown.Partitions[bootspec.Data].Size - table.Partitions[bootspec.Data].Size; more != 1<<30 {
			t.Errorf("grew by %d", more)
		}
	}
}

func FuzzLoadOption(f *testing.F) {
	f.Add([]byte(fromNVMe))
	f.Add([]byte(fromUSB))
	f.Fuzz(func(t *testing.T, option []byte) {
		if o := parseLoadOption(option); len(o.pci)*6 > len(option) {
			t.Errorf("%d steps in %d bytes", len(o.pci), len(option))
		}
	})
}
