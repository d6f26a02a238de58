package squashfs

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/disk/fstree"
)

type memory []byte

func (m *memory) WriteAt(p []byte, offset int64) (int, error) {
	*m = append(*m, make([]byte, max(0, int(offset)+len(p)-len(*m)))...)
	return copy((*m)[offset:], p), nil
}

// image reads back what Write made, finding names the way the kernel does.
type image struct {
	superblock
	t         *testing.T
	data      []byte
	decoder   *zstd.Decoder
	fragments []fragment
	unpacked  int // blocks of metadata
}

// written also makes the kernel's checks at mount: each table must end where the next one starts.
func written(t *testing.T, root *fstree.Node) *image {
	t.Helper()
	var dst memory
	size, err := Write(t.Context(), &dst, root)
	if err != nil || size != int64(len(dst)) || size%4096 != 0 || size < 8192 {
		t.Fatalf("size %d with %d bytes written: %v", size, len(dst), err)
	}
	m := &image{t: t, data: dst}
	if m.decoder, err = zstd.NewReader(nil, zstd.WithDecoderMaxWindow(blockSize)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.decoder.Close)
	m.read(bytes.NewReader(dst), &m.superblock)
	next := m.BytesUsed
	before := func(index, length uint64) uint64 {
		if index+8*((length+8191)/8192) != next {
			t.Fatalf("the index at %d of a table of %d bytes does not end at %d", index, length, next)
		}
		return le.Uint64(dst[index:])
	}
	if m.XattrTable != noTable {
		before(m.XattrTable+16, 16*uint64(le.Uint32(dst[m.XattrTable+8:])))
		next = le.Uint64(dst[m.XattrTable:])
	}
	if next = before(m.IDTable, 4*uint64(m.IDs)); m.Fragments > 0 {
		next = before(m.FragmentTable, 16*uint64(m.Fragments))
		list := m.at(next, 0)
		for range m.Fragments {
			var f struct{ Start, Size uint64 }
			m.read(list, &f)
			m.fragments = append(m.fragments, fragment{f.Start, uint32(f.Size)})
		}
	}
	if m.InodeTable >= m.DirTable || m.DirTable > next {
		t.Fatalf("the tables are out of order: %+v", m.superblock)
	}
	return m
}

func (m *image) read(r io.Reader, into ...any) {
	for _, field := range into {
		if err := binary.Read(r, le, field); err != nil {
			m.t.Fatal(err)
		}
	}
}

func (m *image) stored(start uint64, size uint32) []byte { return m.data[start:][:size&^storedRaw] }

func (m *image) unpack(block []byte, raw bool) []byte {
	if raw {
		return block
	}
	block, err := m.decoder.DecodeAll(block, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	return block
}

type cursor struct {
	*image
	next uint64
	rest []byte
}

func (m *image) at(block uint64, offset uint16) *cursor {
	c := &cursor{image: m, next: block}
	m.read(c, make([]byte, offset))
	return c
}

func (c *cursor) Read(p []byte) (int, error) {
	if len(c.rest) == 0 {
		header := le.Uint16(c.data[c.next:])
		block := c.stored(c.next+2, uint32(header&^metadataRaw))
		c.rest, c.next = c.unpack(block, header&metadataRaw != 0), c.next+2+uint64(len(block))
		c.unpacked++
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

type inodeHead struct {
	Form, Mode, UID, GID uint16
	ModTime, Number      uint32
}

// lookup finds a name in the root, through its index if it has one.
func (m *image) lookup(name string) (head inodeHead, body *cursor) {
	var block, size, skip, unused uint32
	var offset, indexed, short uint16
	c := m.at(m.InodeTable+m.Root>>16, uint16(m.Root))
	if m.read(c, &head); head.Form == 1 {
		m.read(c, &block, &unused, &short, &offset)
		size = uint32(short)
	} else {
		m.read(c, &unused, &size, &block, &unused, &indexed, &offset, &unused)
	}
	for range indexed {
		var index struct{ Skip, Block, Last uint32 }
		m.read(c, &index)
		first := make([]byte, index.Last+1)
		if m.read(c, first); string(first) > name {
			break
		}
		skip, block = index.Skip, index.Block
	}
	list := &io.LimitedReader{R: m.at(m.DirTable+uint64(block), uint16((uint32(offset)+skip)%8192)), N: int64(size - 3 - skip)}
	for list.N > 0 {
		var run struct{ Last, Block, Number uint32 }
		if m.read(list, &run); run.Last > 255 {
			m.t.Fatalf("a run has %d entries", run.Last+1)
		}
		for range run.Last + 1 {
			var e struct{ Offset, Delta, Kind, Last int16 }
			m.read(list, &e)
			found := make([]byte, e.Last+1)
			if m.read(list, found); string(found) != name {
				continue
			}
			body = m.at(m.InodeTable+uint64(run.Block), uint16(e.Offset))
			if m.read(body, &head); head.Number != run.Number+uint32(e.Delta) {
				m.t.Fatalf("%s is inode %d, but listed as %d%+d", name, head.Number, run.Number, e.Delta)
			}
			return head, body
		}
	}
	m.t.Fatalf("%s is not found", name)
	return head, nil
}

type storedFile struct {
	Start, Size, Sparse             uint64
	Links, Fragment, Offset, Xattrs uint32
}

func (m *image) file(name string) (f storedFile, blocks []uint32) {
	head, body := m.lookup(name)
	if head.Form == 2 {
		var v [4]uint32
		m.read(body, &v)
		f = storedFile{Start: uint64(v[0]), Fragment: v[1], Offset: v[2], Size: uint64(v[3]), Links: 1, Xattrs: none}
	} else {
		m.read(body, &f)
	}
	if f.Fragment == none {
		blocks = make([]uint32, (f.Size+blockSize-1)/blockSize)
		m.read(body, blocks)
	}
	return f, blocks
}

func (m *image) content(name string) (content []byte) {
	f, blocks := m.file(name)
	if f.Fragment != none {
		shared := m.fragments[f.Fragment]
		return m.unpack(m.stored(shared.start, shared.size), shared.size&storedRaw != 0)[f.Offset:][:f.Size]
	}
	for _, size := range blocks {
		if size == 0 {
			content = append(content, zeros[:min(blockSize, int(f.Size)-len(content))]...)
			continue
		}
		block := m.stored(f.Start, size)
		content, f.Start = append(content, m.unpack(block, size&storedRaw != 0)...), f.Start+uint64(len(block))
	}
	return content
}
