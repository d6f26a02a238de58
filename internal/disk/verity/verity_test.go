package verity

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

type memory []byte

func (m *memory) WriteAt(p []byte, offset int64) (int, error) {
	*m = append(*m, make([]byte, max(0, int(offset)+len(p)-len(*m)))...)
	return copy((*m)[offset:], p), nil
}

func filesystem(blocks int64) []byte {
	data := make([]byte, blocks*blockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// plainSlot follows the format's definition, a whole level at a time.
func plainSlot(data []byte) ([]byte, bootspec.Root) {
	var tree []byte
	level := data
	for len(level) > blockSize {
		var above []byte
		for block := range slices.Chunk(level, blockSize) {
			sum := sha256.Sum256(block)
			above = append(above, sum[:]...)
		}
		level = slices.Concat(above, make([]byte, -len(above)&(blockSize-1)))
		tree = slices.Concat(level, tree)
	}
	return slices.Concat(data, tree), bootspec.Root{Blocks: int64(len(data) / blockSize), Hash: digestOf(sha256.Sum256(level))}
}

// superblockLast writes in uneven pieces, and fills in its first bytes at the end.
func superblockLast(data []byte) func(io.WriterAt) (int64, error) {
	return func(w io.WriterAt) (int64, error) {
		r, out := rand.New(rand.NewPCG(1, 2)), io.NewOffsetWriter(w, 0)
		_, err := out.Write(make([]byte, 96))
		for rest := data[96:]; len(rest) > 0 && err == nil; {
			var n int
			n, err = out.Write(rest[:min(len(rest), r.IntN(1<<r.IntN(20)))])
			rest = rest[n:]
		}
		if err == nil {
			_, err = w.WriteAt(data[:96], 0)
		}
		return int64(len(data)), err
	}
}

func TestSealAndBuildMakeTheSameTreeAtEachLevelsEdge(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	sizes := []int64{2, 127, 128, 129, 128 * 128, 128*128 + 1}
	if testing.Short() {
		sizes = sizes[:4] // the others are 64 MiB each
	}
	for _, blocks := range sizes {
		data := filesystem(blocks)
		want, wantRoot := plainSlot(data)
		if Size(blocks) != int64(len(want)) {
			t.Errorf("%d blocks: Size is %d, want %d", blocks, Size(blocks), len(want))
		}
		// The two large sizes have more hashes than this, and so need the temporary file.
		slot := make(memory, 0, len(want))
		if root, err := seal(&slot, superblockLast(data), 100<<10); err != nil || root != wantRoot || !bytes.Equal(slot, want) {
			t.Errorf("%d blocks: Seal gives %v (%v), want %v", blocks, root, err, wantRoot)
		}
		slot = slot[:len(data)]
		if root, err := Build(t.Context(), &slot, bytes.NewReader(data), blocks); err != nil || root != wantRoot || !bytes.Equal(slot, want) {
			t.Errorf("%d blocks: Build gives %v (%v), want %v", blocks, root, err, wantRoot)
		}
		if err := Check(t.Context(), bytes.NewReader(want), wantRoot); err != nil {
			t.Errorf("%d blocks: %v", blocks, err)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%s is left behind", left[0].Name())
	}
}

func TestDamageToAnyBlockIsFound(t *testing.T) {
	t.Parallel()
	slot, root := plainSlot(filesystem(130))
	for block := range int64(len(slot) / blockSize) {
		last := (block+1)*blockSize - 1
		slot[last] ^= 1
		if err := Check(t.Context(), bytes.NewReader(slot), root); !errors.Is(err, failure.Verification) {
			t.Errorf("block %d: Check gives %v", block, err)
		}
		if err := CheckTop(bytes.NewReader(slot), root); errors.Is(err, failure.Verification) != (block == root.Blocks) {
			t.Errorf("block %d: CheckTop gives %v", block, err)
		}
		slot[last] ^= 1
	}
}

func TestWhatIsCutShortIsRefused(t *testing.T) {
	t.Parallel()
	slot, root := plainSlot(filesystem(130))
	for _, size := range []int64{0, root.TreeOffset() + 1, int64(len(slot) - 1)} {
		if err := Check(t.Context(), bytes.NewReader(slot[:size]), root); !errors.Is(err, failure.Verification) {
			t.Errorf("a slot of %d bytes: %v", size, err)
		}
	}
	if _, err := Build(t.Context(), &memory{}, bytes.NewReader(slot[:root.TreeOffset()-1]), root.Blocks); !errors.Is(err, failure.Verification) {
		t.Errorf("a short stream: %v", err)
	}
}

func TestSealRefusesWritesThatItCannotVouchFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		writes [][2]int64 // offset and length
		size   int64
	}{
		"a gap":               {[][2]int64{{0, 4096}, {8192, 4096}}, 8192},
		"a later block again": {[][2]int64{{0, 8192}, {4095, 2}}, 8192},
		"half a block":        {[][2]int64{{0, 9000}}, 9000},
		"a wrong size":        {[][2]int64{{0, 12288}}, 8192},
		"a single block":      {[][2]int64{{0, 4096}}, 4096},
	} {
		_, err := Seal(&memory{}, func(w io.WriterAt) (int64, error) {
			for _, write := range c.writes {
				if _, err := w.WriteAt(make([]byte, write[1]), write[0]); err != nil {
					return 0, err
				}
			}
			return c.size, nil
		})
		if err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

type diskOf int64

func (d diskOf) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > int64(d) {
		return 0, syscall.ENOSPC
	}
	return len(p), nil
}

func TestAFullDiskOrACancelIsReported(t *testing.T) {
	t.Parallel()
	data := filesystem(2)
	for _, disk := range []diskOf{100, 2 * blockSize} {
		if _, err := Seal(disk, superblockLast(data)); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("a disk of %d bytes: %v", disk, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Build(ctx, &memory{}, bytes.NewReader(data), 2); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
}
