package squashfs

import (
	"bufio"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// tableReader unpacks a table, and notes where its blocks are.
type tableReader struct {
	stored  *bufio.Reader
	offset  int64
	decoder *zstd.Decoder
	blocks  []Block
	pending []byte
}

func (t *tableReader) Read(p []byte) (int, error) {
	if len(t.pending) == 0 {
		if err := t.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, t.pending)
	t.pending = t.pending[n:]
	return n, nil
}

func (t *tableReader) nextBlock() (err error) {
	var header [2]byte
	if _, err := io.ReadFull(t.stored, header[:]); err != nil {
		return err
	}
	length := le.Uint16(header[:])
	block := Block{Offset: t.offset + 2, Length: int64(length &^ metadataRaw), Compressed: length&metadataRaw == 0}
	t.pending = make([]byte, block.Length)
	if _, err := io.ReadFull(t.stored, t.pending); err != nil {
		return foreignAtEnd(err)
	}
	if block.Compressed {
		t.pending, err = t.decoder.DecodeAll(t.pending, nil)
	}
	block.Size = int64(len(t.pending))
	if err != nil || block.Size == 0 || block.Size > metadataSize {
		return fmt.Errorf("%w: the block at byte %d does not unpack", ErrForeign, t.offset)
	}
	t.blocks, t.offset = append(t.blocks, block), block.Offset+block.Length
	return nil
}

// fields reads little-endian fields. After its first error it reads nothing, and returns zeros.
type fields struct {
	r      io.Reader
	err    error
	buffer [8]byte
}

func (f *fields) uint(size int) int64 {
	clear(f.buffer[:])
	if f.err == nil {
		_, f.err = io.ReadFull(f.r, f.buffer[:size])
	}
	return int64(le.Uint64(f.buffer[:]))
}

func (f *fields) skip(size int64) {
	if f.err == nil {
		_, f.err = io.CopyN(io.Discard, f.r, size)
	}
}

func (f *fields) require(ok bool) {
	if f.err == nil && !ok {
		f.err = fmt.Errorf("%w: a table has a value that is out of bounds", ErrForeign)
	}
}

// block reads the stored size of a block of data.
func (f *fields) block(offset, size int64) Block {
	stored := f.uint(4)
	block := Block{Offset: offset, Length: stored &^ storedRaw, Size: size, Compressed: stored != 0 && stored&storedRaw == 0}
	f.require(stored == 0 || block.Length == size || block.Compressed && block.Length < size)
	return block
}

// skipInode skips the body of any inode but a file's.
func (f *fields) skipInode(form kind) {
	switch form {
	case kindDir:
		f.skip(16)
	case kindDir + extended:
		f.skip(16)
		indexed := f.uint(2)
		f.skip(6)
		for range indexed {
			f.skip(8)
			f.skip(f.uint(4) + 1)
		}
	case kindSymlink, kindSymlink + extended:
		f.skip(4)
		f.skip(f.uint(4))
	case kindBlock, kindChar, kindBlock + extended, kindChar + extended:
		f.skip(8)
	case kindFIFO, kindSocket, kindFIFO + extended, kindSocket + extended:
		f.skip(4)
	default:
		f.require(false)
	}
	if form > kindDir+extended {
		f.skip(4) // the xattrs
	}
}
