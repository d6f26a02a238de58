package volume

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

func TestAnUpdateMustBeAbleToMountItsVolumes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it writes a file that is too large for a volume")
	}
	t.Parallel()
	own, added := bySerial(longhorn, "S1"), bySerial(etcd, "S2")
	m := newMachine(t, own)
	m.mounts.Writable = append(m.mounts.Writable, "/srv/data")
	m.plug("sdb", "S1")
	m.mustBoot()
	update := func(volumes ...bootspec.Volume) error { return CheckUpdate(t.Context(), m.o, volumes) }
	m.wantError(update(own, added), "could not mount the volume at "+etcd, "no drive holds it", "is a volume of this node")
	drive := m.plug("sdc", "S2")
	untouched := m.watch()
	check(t, update(own, added))
	m.wantError(update(bySerial(longhorn+"/replicas", "S2")), "overlaps this node's at "+longhorn)
	check(t, update(own, bySerial("/srv", "S2")))
	m.write(m.beneath("/srv/data/file"), "data")
	m.wantError(update(own, bySerial("/srv", "S2")), "would hide the files in the writable directory /srv/data")
	untouched()

	m.write("/sys/block/sdc/size", fmt.Sprint(bootspec.MinVolumeSize/512))
	m.write(m.beneath(etcd+"/db"), strings.Repeat("x", 180<<20))
	m.wantError(update(own, added), "which must move to the volume, and /dev/sdc has room for")
	ocitest.Must(drive.WriteAt([]byte("XFSB"), 0))
	m.wantError(update(own, added), "/dev/sdc holds data")
}

func TestAVolumeOutlastsTheRootsThatListIt(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	_, err := Forget(t.Context(), m.o, etcd)
	m.wantError(err, "the running root needs the volume")
	check(t, CheckUpdate(t.Context(), m.o, nil))
	if !strings.Contains(m.said, "stays mounted until you run `bundler-node volumes forget "+etcd+"`") {
		t.Error(m.said)
	}
	m.setRoot()
	m.mustBoot()
	m.wantFile(etcd+"/file", "member")

	m.unplug("sdb")
	m.wantError(m.boot(), "volumes forget "+longhorn)
	m.wantError(CheckUpdate(t.Context(), m.o, nil), "volumes forget "+longhorn)
	if !ocitest.Must(Forget(t.Context(), m.o, longhorn)) {
		t.Error("no reboot was asked for, though the path is read-only until then")
	}
	check(t, Ready(t.Context(), m.o.Host))
	if !ocitest.Must(Forget(t.Context(), m.o, etcd)) {
		t.Error("no reboot was asked for")
	}
	m.mustBoot()
	m.wantFile(etcd+"/file", "")
}

func TestAnUpdateKeepsAVolumeWithDataThatItMightHaveNoPlaceFor(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial("/data", "S1"))
	m.mounts.Writable = append(m.mounts.Writable, "/data")
	m.plug("sdb", "S1")
	m.mustBoot()
	check(t, CheckUpdate(t.Context(), m.o, nil))
	m.write("/data/file", "data")
	m.wantError(CheckUpdate(t.Context(), m.o, nil), "may hide its data")
}

func TestWhatAForgottenVolumeHeldOfTheBundleIsRestored(t *testing.T) {
	t.Parallel()
	for _, listed := range []bool{false, true} {
		m := newMachine(t, bySerial(containerdDir, "S*"))
		m.plug("sdb", "S1")
		m.mustBoot()
		m.write(layout.ImageCache().Path, "imported")
		if listed {
			m.unplug("sdb")
			m.wantError(m.boot(), "no drive holds it")
			m.plug("sdb", "S2")
		} else {
			m.setRoot()
		}
		ocitest.Must(Forget(t.Context(), m.o, containerdDir))
		if !listed {
			// First boot may run while the volume is still mounted.
			check(t, Refilled(t.Context(), m.o))
		}
		m.mustBoot()
		m.wantFile(layout.ImageCache().Path, "")
		if len(Replaced(t.Context(), m.o.Host)) != 1 || Refilled(t.Context(), m.o) != nil || len(Replaced(t.Context(), m.o.Host)) != 0 {
			t.Errorf("listed is %v, and the loss was not recorded just once", listed)
		}
	}
}
