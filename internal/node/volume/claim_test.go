package volume

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// inUse returns a node with data on a volume for Longhorn and on one for etcd.
func inUse(t *testing.T) *machine {
	m := newMachine(t, byName(longhorn, "/dev/sdb"), byName(etcd, "/dev/sdc"))
	m.plug("sdb", "ONE")
	m.plug("sdc", "TWO")
	m.mustBoot()
	m.write(longhorn+"/file", "replica")
	m.write(etcd+"/file", "member")
	return m
}

func TestAResetKeepsEveryVolumeButRKE2sOwnState(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	if all := ocitest.Must(List(t.Context(), m.o.Host)); all[0].EmptiedByReset || !all[1].EmptiedByReset {
		t.Errorf("%+v", all)
	}
	m.reset()
	m.unplug("sdb")
	m.plug("sdd", "ONE")
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
	m.wantFile(etcd+"/file", "")

	m.write(etcd+"/file", "new member")
	m.mustBoot()
	m.wantFile(etcd+"/file", "new member")
}

func TestAVolumeThatIsMissingAfterAResetIsTakenBackLater(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	m.reset()
	m.unplug("sdb")
	m.unplug("sdc")
	m.wantError(m.boot(), "no drive holds it")
	check(t, SaveKept(t.Context(), m.o))
	check(t, os.Remove(m.dir+afterReset))
	m.plug("sdb", "ONE")
	m.plug("sdc", "TWO")
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
	m.wantFile(etcd+"/file", "")
}

func TestAnotherInstallationsVolumeWaitsForAPerson(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	first := m.read(bootspec.VolumesFile)
	m.loseRecord()
	untouched := m.watch()
	// Even a read-only mount writes to ext4, and on shared storage the other node may be using the volume.
	m.before = func(step string) error {
		if strings.HasPrefix(step, "mount ") {
			t.Error("another node's volume was mounted")
		}
		return nil
	}
	m.wantError(m.boot(), "/dev/sdb holds this volume of another node", "volumes adopt "+longhorn+" /dev/sdb", "volumes erase /dev/sdc")
	refused := errors.New("no")
	_, err := Adopt(t.Context(), m.o, longhorn, "/dev/sdc")
	m.wantError(err, "for another path")
	m.wantError(Erase(t.Context(), m.o, "/dev/sda", nil), "is the system drive, and is left as it is")
	m.wantError(Erase(t.Context(), m.o, "/dev/sdb1", nil), "not one of this machine's drives")
	if err := Erase(t.Context(), m.o, "/dev/sdc", func(string) error { return refused }); !errors.Is(err, refused) {
		t.Error(err)
	}
	untouched()
	m.before = func(string) error { return nil }

	ocitest.Must(Adopt(t.Context(), m.o, longhorn+"/", "/dev/sdb"))
	check(t, Erase(t.Context(), m.o, "/dev/sdc", func(string) error { return nil }))
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
	m.wantFile(etcd+"/file", "")
	m.wantError(Erase(t.Context(), m.o, "/dev/sdb", nil), "which is in use")

	t.Log("the drive goes back to its first node")
	m.write(bootspec.VolumesFile, first)
	m.wantError(m.boot(), "another node has used /dev/sdb since this one did")
}

func TestADamagedRecordHoldsRKE2BackAndFormatsNothing(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	m.write(bootspec.VolumesFile, "{")
	defer m.watch()()
	m.wantError(m.boot(), "is damaged")
	m.wantError(Ready(t.Context(), m.o.Host), "is damaged")
}

func TestAnEncryptedVolumeThatMissedAResetCanBeAdopted(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S1"))
	m.encrypt()
	m.plug("sdb", "S1")
	m.mustBoot()
	m.write(longhorn+"/file", "replica")
	m.loseRecord()
	m.wantError(m.boot(), "bundler-node volumes adopt "+longhorn+" /dev/sdb")
	ocitest.Must(Adopt(t.Context(), m.o, longhorn, "/dev/sdb"))
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
}

func TestAnEncryptedVolumeIsTakenBackThoughItsDeviceIsSlowToGo(t *testing.T) {
	t.Parallel()
	m := newMachine(t, bySerial(longhorn, "S1"))
	m.encrypt()
	m.plug("sdb", "S1")
	m.mustBoot()
	m.write(longhorn+"/file", "replica")
	m.reset()
	tries := 0
	m.before = func(step string) error {
		if step != "map" {
			return nil
		}
		if tries++; tries == 1 {
			return syscall.EBUSY
		}
		return nil
	}
	m.mustBoot()
	m.wantFile(longhorn+"/file", "replica")
}

func TestAResetLeavesAVolumeThatTheRootDoesNotList(t *testing.T) {
	t.Parallel()
	m := inUse(t)
	listed := m.mounts.Volumes
	m.setRoot(listed[0])
	if all := ocitest.Must(List(t.Context(), m.o.Host)); !all[1].Mounted || all[1].EmptiedByReset {
		t.Errorf("%+v", all)
	}
	m.reset()
	m.mustBoot()
	m.setRoot(listed...)
	m.wantError(m.boot(), "bundler-node volumes adopt "+etcd+" /dev/sdc")
}
