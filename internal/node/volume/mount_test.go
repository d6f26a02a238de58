package volume

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

func byName(dir, device string) bootspec.Volume {
	return bootspec.Volume{Path: dir, Disk: bootspec.DriveRule{Devices: []string{device}}}
}

func TestTwoVolumesDoNotSwapWhenTheirDrivesDo(t *testing.T) {
	t.Parallel()
	m := newMachine(t, byName(longhorn, "/dev/sdb"), byName(etcd, "/dev/sdc"))
	m.plug("sdb", "ONE")
	m.plug("sdc", "TWO")
	m.mustBoot()
	m.write(longhorn+"/file", "replica")
	m.write(etcd+"/file", "member")
	m.unplug("sdb")
	m.unplug("sdc")
	m.plug("sdb", "TWO")
	m.plug("sdc", "ONE")
	untouched := m.watch()
	m.mustBoot()
	untouched()
	m.wantFile(longhorn+"/file", "replica")
	m.wantFile(etcd+"/file", "member")
	all := ocitest.Must(List(t.Context(), m.o.Host))
	if len(all) != 2 || all[0].Device != "/dev/sdc" || !all[0].Mounted || all[0].UUID == all[1].UUID || m.waited != 0 {
		t.Errorf("after %s, the volumes are %+v", m.waited, all)
	}
}

func TestOnlyABlankDriveIsFormatted(t *testing.T) {
	t.Parallel()
	put := func(offset int64, text string) func(*machine, *os.File) {
		return func(_ *machine, drive *os.File) { ocitest.Must(drive.WriteAt([]byte(text), offset)) }
	}
	for want, fill := range map[string]func(*machine, *os.File){
		"/dev/sdb holds data, and is left":                 put(1080, "\x53\xef"),
		`serial "DATA") fits the rule, and holds data`:     put(driveSize-8192, "\xfc\x4e\x2b\xa9"),
		"/dev/sdb cannot be read":                          func(m *machine, drive *os.File) { check(m, drive.Truncate(4096)) },
		"is too small for a volume":                        func(m *machine, _ *os.File) { m.write("/sys/block/sdb/size", "400000") },
		`serial "DATA") is read-only`:                      func(m *machine, _ *os.File) { m.write("/sys/block/sdb/ro", "1") },
		"the rule is ambiguous: /dev/sdb and /dev/sdc fit": func(m *machine, _ *os.File) { m.plug("sdc", "SPARE") },
		"ambiguous: /dev/sdb and /dev/sdd fit it":          func(m *machine, _ *os.File) { m.later[9*time.Second] = func() { m.plug("sdd", "LATE") } },
		"holds another copy of a node": func(m *machine, drive *os.File) {
			flashtest.Write(m, m.dir+"/twin", flashtest.Options{})
			twin := ocitest.Must(os.Open(m.dir + "/twin"))
			defer twin.Close()
			ocitest.Must(io.CopyN(drive, twin, 1<<20))
		},
		"is an installer's medium": func(m *machine, drive *os.File) {
			ocitest.Must(iso.Write(drive, iso.Volume{Label: "EDGE", Boot: iso.File{Name: "EFI.IMG", Range: gpt.Range{Offset: iso.HeadSize, Size: 1 << 20}}}))
			check(m, drive.Truncate(driveSize))
		},
		"no drive holds it or fits": func(m *machine, _ *os.File) {
			m.unplug("sdb")
			drivetest.Plug(m, m.dir, "sdc", "platform/host4/session1/target4:0:0/4:0:0:1/block", driveSize, "device/serial", "CLAIM")
		},
	} {
		t.Run(want, func(t *testing.T) {
			m := newMachine(t, bySerial(longhorn, "*"))
			fill(m, m.plug("sdb", "DATA"))
			defer m.watch()()
			m.wantError(m.boot(), "the volume at "+longhorn+" is not mounted", want, `serial "SYSTEM") is the system drive`)
		})
	}
}

func TestADriveThatTwoRulesFitGoesOnlyToTheOneWithNoOther(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S*"), bySerial(etcd, "S1"))
	m.plug("sdb", "S1")
	untouched := m.watch()
	m.wantError(m.boot(), longhorn+" is not mounted: /dev/sdb is the only drive for another volume too", etcd+" is not mounted")
	untouched()
	m.plug("sdc", "S2")
	m.mustBoot()
	if all := ocitest.Must(List(t.Context(), m.o.Host)); all[0].Device != "/dev/sdc" || all[1].Device != "/dev/sdb" {
		t.Errorf("%+v", all)
	}
}

func TestAMissingDriveIsWaitedForBeforeABlankOneReplacesIt(t *testing.T) {
	t.Parallel()
	const dir = layout.DataDir + "/agent/containerd"
	m := newMachine(t, bySerial(dir, "S*"))
	m.plug("sdb", "S1")
	m.mustBoot()
	m.write(dir+"/file", "first")
	m.write(layout.ImageCache().Path, "imported")
	m.unplug("sdb")
	m.wantError(m.boot(), "no drive holds it")
	m.plug("sdb", "S1")
	check(t, Mount(t.Context(), m.o))
	m.wantFile(dir+"/file", "first")

	m.unplug("sdb")
	m.plug("sdb", "S2")
	m.later[patience-time.Second] = func() { m.plug("sdc", "S1") }
	m.mustBoot()
	m.wantFile(dir+"/file", "first")
	m.wantFile(layout.ImageCache().Path, "imported")

	m.unplug("sdc")
	clear(m.later)
	m.mustBoot()
	m.wantFile(dir+"/file", "")
	m.wantFile(layout.ImageCache().Path, "")
	if len(Replaced(t.Context(), m.o.Host)) != 1 || Refilled(t.Context(), m.o) != nil || len(Replaced(t.Context(), m.o.Host)) != 0 {
		t.Error("the replacement was not recorded just once")
	}

	t.Log("the old drive, whose data is now stale, is used only if it is adopted")
	m.plug("sdc", "S1")
	m.mustBoot()
	m.wantFile(dir+"/file", "")
	if !ocitest.Must(Adopt(t.Context(), m.o, dir, "/dev/sdc")) {
		t.Error("no reboot was asked for")
	}
	m.mustBoot()
	m.wantFile(dir+"/file", "first")
}

func TestACopyOfAVolumeStopsBoth(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S1"))
	original := m.plug("sdb", "S1")
	m.mustBoot()
	ocitest.Must(io.CopyN(m.plug("sdc", "COPY"), original, 1<<20))
	m.wantError(m.boot(), "/dev/sdb and /dev/sdc are copies of it")
}

func TestDataMovesToANewVolumeDespiteAPowerCutAtAnyStep(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it formats dozens of drives")
	}
	t.Parallel()
	for _, c := range []struct{ encrypted, fallsBack bool }{{false, false}, {false, true}, {true, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			cuts := 0
			for cutAndRecover(t, cuts, c.encrypted, c.fallsBack) {
				cuts++
			}
			if cuts < 20 {
				t.Errorf("there were only %d steps", cuts)
			}
		})
	}
}

// cutAndRecover cuts the power after so many steps of the boot that makes a volume, and reports whether it had that many.
func cutAndRecover(t *testing.T, steps int, encrypted, fallsBack bool) (cut bool) {
	m, want := newMachine(t, bySerial(etcd, "S1")), "before"
	if encrypted {
		m.encrypt()
	}
	m.plug("sdb", "S1")
	m.write(m.beneath(etcd)+"/etcd/db", want)
	m.before = func(string) error {
		if steps--; steps < 0 {
			return errors.New("the power is off")
		}
		return nil
	}
	_ = m.boot() // it fails unless the cut comes too late
	cut, m.before = steps < 0, func(string) error { return nil }
	if fallsBack {
		// The root that lacks the volume changes the data, wherever that is by now.
		m.setRoot()
		m.mustBoot()
		file := etcd + "/etcd/db"
		if !m.o.Host.Has(etcd) {
			file = m.beneath(file)
		}
		m.wantFile(file, want)
		want = "after"
		m.write(file, want)
		m.setRoot(bySerial(etcd, "S1"))
	}
	m.mustBoot()
	m.wantFile(etcd+"/etcd/db", want)
	if m.o.Host.Has(m.beneath(etcd) + "/etcd") {
		t.Error("the data partition still has its copy")
	}
	return cut
}

func TestAVolumeHidesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S1"))
	m.plug("sdb", "S1")
	m.mustBoot()
	m.write(m.beneath(longhorn)+"/stray", "written by a root that knows no volumes")
	m.wantError(m.boot(), "would hide files", m.beneath(longhorn))
}

func TestAnEncryptedNodeTakesOnlyItsOwnEncryptedVolume(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S1"))
	drive := m.plug("sdb", "S1")
	m.mustBoot()
	m.encrypt()
	m.wantError(m.boot(), "/dev/sdb is not encrypted, and os.encrypt is set")
	_, err := Adopt(t.Context(), m.o, longhorn, "/dev/sdb")
	m.wantError(err, "is not encrypted")

	check(t, Erase(t.Context(), m.o, "/dev/sdb", func(string) error { return nil }))
	m.mustBoot()
	m.write(longhorn+"/file", "replica")
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
	start := make([]byte, 4)
	if ocitest.Must(drive.ReadAt(start, 0)); !strings.HasPrefix(string(start), "LUKS") {
		t.Errorf("the drive starts with %q", start)
	}

	t.Log("the node is flashed again, and so has another key")
	m.encrypt()
	m.loseRecord()
	defer m.watch()()
	m.wantError(m.boot(), "of an earlier installation", "the recovery key")
	_, err = Adopt(t.Context(), m.o, longhorn, "/dev/sdb")
	m.wantError(err, "this node's key does not open /dev/sdb")
}
