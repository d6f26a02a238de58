package qcow2

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	// maxL1Size is QEMU's own limit.
	maxL1Size = 32 << 20

	featureDirty        = 1 << 0
	featureCorrupt      = 1 << 1
	featureExternalData = 1 << 2
	// featureCompression only selects an algorithm. It does not mean that any cluster is compressed.
	featureCompression = 1 << 3
	featureSubclusters = 1 << 4
)

// ErrNotQcow2 means that a file does not start with Magic.
var ErrNotQcow2 = errors.New("not a qcow2 image")

// Image presents a qcow2 file as the raw disk. It is safe for concurrent use.
type Image struct {
	file          io.ReaderAt
	size, cluster int64
	l1            []byte
}

// Open reads an image of version 2 or 3, for a disk of up to 256 TiB. It checks every table, so that a compressed or
// truncated image is refused before any of it is used.
func Open(r io.ReaderAt) (*Image, error) {
	var h header
	first := make([]byte, binary.Size(h))
	n, err := r.ReadAt(first, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	_, _ = binary.Decode(first, be, &h) // first has exactly the header's size
	if string(h.Magic[:]) != Magic {
		return nil, ErrNotQcow2
	}
	if n < len(first) {
		return nil, errCutShort
	}
	if err := h.check(); err != nil {
		return nil, err
	}
	m := &Image{file: r, size: int64(h.Size), cluster: 1 << h.ClusterBits}
	tables := divideUp(m.size, m.span())
	if tables > int64(h.L1Entries) || tables*8 > maxL1Size || h.L1Offset&^offsetMask != 0 {
		return nil, damaged("its L1 table does not fit its size")
	}
	m.l1 = make([]byte, tables*8)
	if err := m.read(m.l1, int64(h.L1Offset)); err != nil {
		return nil, err
	}
	if err := m.checkTables(); err != nil {
		return nil, err
	}
	return m, nil
}

var errCutShort = errors.New("the qcow2 image is cut short: copy it again")

func damaged(how string) error { return fmt.Errorf("the qcow2 image is damaged: %s", how) }

func notPlain(what string) error {
	return fmt.Errorf("the qcow2 image %s: use the file that bundler built, or make a plain one with qemu-img convert", what)
}

func (h header) check() error {
	if h.Version == 2 {
		h.Incompatible = 0
	}
	switch {
	case h.Version != 2 && h.Version != 3:
		return notPlain(fmt.Sprint("has version ", h.Version))
	case h.BackingOffset != 0:
		return notPlain("has a backing file")
	case h.Encryption != 0:
		return notPlain("is encrypted")
	case h.Incompatible&featureCorrupt != 0:
		return damaged("QEMU has marked it corrupt")
	case h.Incompatible&featureExternalData != 0:
		return notPlain("has an external data file")
	case h.Incompatible&featureSubclusters != 0:
		return notPlain("has subclusters")
	case h.Incompatible&^(featureDirty|featureCompression) != 0:
		return notPlain("has an unknown feature")
	case h.ClusterBits < 9 || h.ClusterBits > 21:
		return damaged("its clusters are not of 512 bytes to 2 MiB")
	case h.Size > maxSize:
		return fmt.Errorf("the qcow2 image holds a disk above %s", bytesize.Size(maxSize))
	}
	return nil
}

func (m *Image) span() int64 { return m.cluster / 8 * m.cluster }

func (m *Image) checkTables() error {
	// No table is read twice, so the work is bounded by the file's length.
	seen := map[int64]bool{}
	table := make([]byte, m.cluster)
	var end int64
	for i := range int64(len(m.l1) / 8) {
		at := int64(be.Uint64(m.l1[i*8:]) & offsetMask)
		if at == 0 {
			continue
		}
		if at%m.cluster != 0 || seen[at] {
			return damaged("an L2 table is out of place")
		}
		seen[at] = true
		if err := m.read(table, at); err != nil {
			return err
		}
		for rest, left := table, m.size-i*m.span(); len(rest) > 0 && left > 0; rest, left = rest[8:], left-m.cluster {
			offset, err := m.decode(rest)
			if err != nil {
				return err
			}
			if offset != 0 {
				end = max(end, offset+min(left, m.cluster))
			}
		}
	}
	return m.read(table[:1], max(end-1, 0))
}

// decode returns the file offset of an L2 entry's cluster, or 0 if the cluster reads as zeros.
func (m *Image) decode(entry []byte) (int64, error) {
	e := be.Uint64(entry)
	offset := int64(e & offsetMask)
	switch {
	case e&flagCompressed != 0:
		return 0, notPlain("is compressed")
	case offset%m.cluster != 0:
		return 0, damaged("a cluster is out of place")
	case e&flagZero != 0:
		return 0, nil
	}
	return offset, nil
}

// Size returns the size of the raw disk.
func (m *Image) Size() int64 { return m.size }

// ReadAt reads the raw disk.
func (m *Image) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("reading before the start of the qcow2 image")
	}
	for n < len(p) {
		if offset >= m.size {
			return n, io.EOF
		}
		part := p[n:][:min(int64(len(p)-n), m.cluster-offset%m.cluster, m.size-offset)]
		if err := m.readInCluster(part, offset); err != nil {
			return n, err
		}
		n += len(part)
		offset += int64(len(part))
	}
	return n, nil
}

func (m *Image) readInCluster(p []byte, offset int64) error {
	var entry [8]byte
	if table := int64(be.Uint64(m.l1[offset/m.span()*8:]) & offsetMask); table != 0 {
		if err := m.read(entry[:], table+offset%m.span()/m.cluster*8); err != nil {
			return err
		}
	}
	at, err := m.decode(entry[:])
	if err != nil || at == 0 {
		clear(p)
		return err
	}
	return m.read(p, at+offset%m.cluster)
}

func (m *Image) read(p []byte, offset int64) error {
	n, err := m.file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errCutShort
	}
	return err
}
