package verity

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
)

// wornSlot is a slot with a block that cannot be read until it has been written. It notes each block that is written.
type wornSlot struct {
	data       []byte
	unreadable int64
	// written has -1 for a sync.
	written []int64
}

func (s *wornSlot) ReadAt(p []byte, offset int64) (int, error) {
	if bad := s.unreadable * blockSize; s.unreadable >= 0 && offset < bad+blockSize && bad < offset+int64(len(p)) {
		return copy(p, s.data[offset:max(bad, offset)]), syscall.EIO
	}
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

func (s *wornSlot) WriteAt(p []byte, offset int64) (int, error) {
	for block := offset / blockSize; block*blockSize < offset+int64(len(p)); block++ {
		s.written = append(s.written, block)
		if block == s.unreadable {
			s.unreadable = -1
		}
	}
	return copy(s.data[offset:], p), nil
}

func (s *wornSlot) Sync() error {
	s.written = append(s.written, -1)
	return nil
}

func TestACopyWritesOnlyTheDamagedBlocksAndTheTopOneLast(t *testing.T) {
	t.Parallel()
	const blocks = 600
	sound := &wornSlot{data: make([]byte, Size(blocks)), unreadable: -1}
	root, err := Build(t.Context(), sound, io.TeeReader(rand.NewChaCha8([32]byte{}), io.NewOffsetWriter(sound, 0)), blocks)
	if err != nil {
		t.Fatal(err)
	}
	worn := &wornSlot{data: bytes.Clone(sound.data), unreadable: 7}
	if err := Check(t.Context(), worn, root); !Damaged(err) {
		t.Errorf("an unreadable block gives %v", err)
	}
	for _, block := range []int{0, 255, 256, blocks, blocks + 2} {
		worn.data[block*blockSize+99] ^= 1
	}
	if err := Copy(t.Context(), worn, sound, root); err != nil {
		t.Fatal(err)
	}
	if err := Check(t.Context(), worn, root); err != nil || !slices.Equal(worn.written, []int64{0, 7, 255, 256, -1, blocks + 2, -1, blocks, -1}) {
		t.Errorf("after writing the blocks %v: %v", worn.written, err)
	}
}
