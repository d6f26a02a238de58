package flash

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestACopyHasItsRootInBothSlots(t *testing.T) {
	t.Parallel()
	img, root := newImage(t, flashtest.Options{Root: 3<<20 + bootspec.BlockSize})
	d, table := installed(t, img)
	for _, slot := range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		if err := verity.Check(t.Context(), table.Partitions[slot].Reader(d), root); err != nil {
			t.Errorf("%s: %v", slot, err)
		}
	}

	spoilt := table.Partitions[bootspec.RootB].Offset + 2<<20
	d.onWrite = func(p []byte, offset int64) ([]byte, error) {
		if offset == spoilt {
			return make([]byte, len(p)), nil
		}
		return p, nil
	}
	_, err := Write(t.Context(), Disk{Medium: d, Size: diskSize}, img, nil)
	expect.Error(t, err, failure.Verification, "does not hold what was written")
}

func TestASecondSlotThatIsInUseIsCopiedAsItIs(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "edge.raw")
	table, _ := flashtest.Write(t, path, flashtest.Options{})
	source, slotB := openFile(t, path), table.Partitions[bootspec.RootB]
	ocitest.Must(source.WriteAt([]byte("another root"), slotB.Offset))
	d, _ := installed(t, ocitest.Must(ReadImage(source, table.Size)))
	if !bytes.Equal(read(t, d, slotB.Range), read(t, source, slotB.Range)) {
		t.Error("slot B is not as in the image")
	}
}
