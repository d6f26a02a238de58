package verity

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// heldHashes is how many bytes of hashes stay in memory, which is enough for a filesystem of 2 GiB.
const heldHashes = 16 << 20

// Seal calls write to put a filesystem on dst, hashes the data as it is written, and appends the hash tree.
//
// write must write sequentially, without gaps or concurrent calls, and return the size, a multiple of
// bootspec.BlockSize. It may rewrite only the first block, for a superblock. The tree's offset is unknown until write
// returns, so the hashes of data past 2 GiB are kept in a temporary file.
func Seal(dst io.WriterAt, write func(io.WriterAt) (int64, error)) (bootspec.Root, error) {
	return seal(dst, write, heldHashes)
}

func seal(dst io.WriterAt, write func(io.WriterAt) (int64, error), held int) (bootspec.Root, error) {
	waiting := &backlog{limit: held}
	defer func() { _ = waiting.file.Close() }() // harmless if there is no file
	w := &sealer{dst: dst, block: sha256.New(), sums: bufio.NewWriterSize(waiting, 64<<10)}
	size, err := write(w)
	if err != nil {
		return bootspec.Root{}, err
	}
	if size != w.end || size%blockSize != 0 {
		return bootspec.Root{}, fmt.Errorf("a root filesystem of %d bytes, %d of them written, is not made of whole blocks", size, w.end)
	}
	if err := errors.Join(checkBlocks(size/blockSize), w.sums.Flush()); err != nil {
		return bootspec.Root{}, err
	}
	spilled := io.NewSectionReader(waiting.file, 0, waiting.spilled)
	sums := bufio.NewReaderSize(io.MultiReader(append(waiting.held, spilled)...), 64<<10)
	hashes := newTree(size/blockSize, writeTo(dst))
	var sum [sha256.Size]byte
	for i := range size / blockSize {
		if _, err := io.ReadFull(sums, sum[:]); err != nil {
			return bootspec.Root{}, fmt.Errorf("read the root filesystem's hashes back: %w", err)
		}
		if i == 0 {
			sum = sha256.Sum256(w.first[:])
		}
		if err := hashes.add(0, sum); err != nil {
			return bootspec.Root{}, err
		}
	}
	return hashes.finish()
}

type sealer struct {
	dst   io.WriterAt
	end   int64
	first [blockSize]byte
	block hash.Hash // of the block that holds end
	sums  *bufio.Writer
}

func (s *sealer) WriteAt(p []byte, offset int64) (int, error) {
	appends := offset == s.end
	if !appends && (offset < 0 || offset+int64(len(p)) > min(s.end, blockSize)) {
		return 0, fmt.Errorf("a write at byte %d of the root filesystem is out of order: byte %d is next", offset, s.end)
	}
	if offset < blockSize {
		copy(s.first[offset:], p)
	}
	if !appends {
		return s.dst.WriteAt(p, offset)
	}
	var hashing sync.WaitGroup
	var hashErr error
	hashing.Go(func() { hashErr = s.hash(p) })
	n, err := s.dst.WriteAt(p, offset)
	hashing.Wait()
	return n, errors.Join(err, hashErr)
}

func (s *sealer) hash(p []byte) error {
	sum := make([]byte, 0, sha256.Size)
	for len(p) > 0 {
		n := min(len(p), int(blockSize-s.end%blockSize))
		s.block.Write(p[:n])
		p, s.end = p[n:], s.end+int64(n)
		if s.end%blockSize != 0 {
			break
		}
		if _, err := s.sums.Write(s.block.Sum(sum)); err != nil {
			return err
		}
		s.block.Reset()
	}
	return nil
}

// backlog keeps its first limit bytes in memory, and the rest in an unlinked temporary file.
type backlog struct {
	limit   int
	held    []io.Reader
	file    *os.File
	spilled int64
}

func (b *backlog) Write(p []byte) (int, error) {
	b.limit -= len(p)
	if b.limit >= 0 {
		b.held = append(b.held, bytes.NewReader(bytes.Clone(p)))
		return len(p), nil
	}
	n, err := b.spill(p)
	b.spilled += int64(n)
	if err != nil {
		return n, fmt.Errorf("keep the root filesystem's hashes: %w; set TMPDIR to a directory with room", err)
	}
	return n, nil
}

func (b *backlog) spill(p []byte) (n int, err error) {
	if b.file == nil {
		if b.file, err = os.CreateTemp("", ".hashes"); err != nil {
			return 0, err
		}
		if err := os.Remove(b.file.Name()); err != nil {
			return 0, err
		}
	}
	return b.file.Write(p)
}
