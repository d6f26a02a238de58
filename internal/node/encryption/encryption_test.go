package encryption

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeys(t *testing.T) Keys {
	t.Helper()
	header, key, err := luks.New(DataName, 512)
	must(t, err)
	return Keys{header, key}
}

func recoveryFor(passphrase string) *bootspec.Recovery {
	return &bootspec.Recovery{Keys: []bootspec.SlotKey{ocitest.Must(luks.ForSecret([]byte(passphrase)))}}
}

func TestAVolumeOpensWithItsOwnNodeAndFollowsTheRecoveryKey(t *testing.T) {
	t.Parallel()
	data := newKeys(t)
	drive := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "drive")))
	defer drive.Close()
	made := ocitest.Must(data.NewVolume("volume", 512))
	must(t, made.Header.Commit(drive))
	if _, err := newKeys(t).OpenVolume(drive); !errors.Is(err, luks.ErrWrongKey) {
		t.Errorf("another node got %v", err)
	}
	for _, passphrase := range []string{"first", "second"} {
		recovery := recoveryFor(passphrase)
		must(t, data.SetRecovery(recovery))
		must(t, data.RefreshVolume(ocitest.Must(data.OpenVolume(drive)), drive))
		header := ocitest.Must(luks.Read(drive))
		if key, err := header.Unlock(drive, []byte(passphrase), header.Slots()); !bytes.Equal(key, made.Key) || len(header.Slots()) != 2 {
			t.Errorf("the %s recovery key gives %v, and the slots are %v", passphrase, err, header.Slots())
		}
		before := ocitest.Must(os.ReadFile(drive.Name()))
		must(t, data.RefreshVolume(ocitest.Must(data.OpenVolume(drive)), drive))
		if !bytes.Equal(before, ocitest.Must(os.ReadFile(drive.Name()))) {
			t.Error("a volume that was current was written to")
		}
	}
}

type unsynced struct{ fat.ReadWriterAt }

func (unsynced) Sync() error { return nil }

func TestABuiltDiskIsUnusedUntilItIsEncrypted(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "disk")
	table, _ := flashtest.Write(t, path, flashtest.Options{})
	disk := ocitest.Must(os.OpenFile(path, os.O_RDWR, 0))
	defer disk.Close()
	partition := unsynced{table.Partitions[bootspec.Data].Section(disk)}
	if !ocitest.Must(gpt.IsUnusedData(partition)) || table.HasBooted(disk) {
		t.Error("a new disk counts as used")
	}
	must(t, newKeys(t).Header.Commit(partition))
	if ocitest.Must(gpt.IsUnusedData(partition)) || !table.HasBooted(disk) {
		t.Error("an encrypted disk counts as unused, so that a build would replace it")
	}
}
