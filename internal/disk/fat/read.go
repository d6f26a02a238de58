// Package fat writes FAT32 volumes, finds files on them, and edits them safely under power loss.
package fat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"strings"
)

const (
	// A volume with fewer clusters is FAT16, whatever it calls itself.
	minClusters  = 65525
	maxClusters  = 0x0ffffff5
	firstCluster = 2
	badCluster   = 0x0ffffff7
	clusterMask  = 0x0fffffff
	chainEnd     = 0x0ffffff8 // a link of this value or higher ends a chain
	maxDirSize   = 65536 * entrySize
	maxDepth     = 32
)

var le = binary.LittleEndian

// Extent is a run of bytes, counted from the start of the volume.
type Extent struct{ Offset, Size int64 }

// File is the location of a file's content.
type File struct {
	Size int64
	// Extents are in the file's order and add up to Size.
	Extents []Extent
	volume  io.ReaderAt
}

// ReadWriterAt is a volume that can be changed.
type ReadWriterAt interface {
	io.ReaderAt
	io.WriterAt
}

// Open finds a file by its path, ignoring case. If there is none, the error is fs.ErrNotExist. A path has at most 32
// parts, and a directory at most 65,536 entries.
func Open(r io.ReaderAt, path string) (_ *File, err error) {
	defer annotate(&err, path)
	names, err := split(path)
	if err != nil {
		return nil, err
	}
	v, err := newReader(r)
	if err != nil {
		return nil, err
	}
	at := entry{isDir: true, cluster: v.root}
	for _, name := range names {
		if !at.isDir {
			return nil, fs.ErrNotExist
		}
		extents, size, err := v.chain(at.cluster, maxDirSize)
		if err != nil {
			return nil, err
		}
		listing, err := (&File{Size: size, Extents: extents, volume: r}).Bytes(maxDirSize)
		if err != nil {
			return nil, err
		}
		named, found := lookUp(listing, name)
		if !found {
			return nil, fs.ErrNotExist
		}
		at = named.entry
	}
	if at.isDir {
		return nil, errors.New("it is a directory")
	}
	extents, size, err := v.chain(at.cluster, at.size)
	if err != nil {
		return nil, err
	}
	if size != at.size {
		return nil, damaged("the file has clusters for %d of its %d bytes", size, at.size)
	}
	return &File{Size: size, Extents: extents, volume: r}, nil
}

func split(path string) ([]string, error) {
	path = strings.TrimPrefix(path, "/")
	if path == "." || !fs.ValidPath(path) {
		return nil, errors.New("not a plain path")
	}
	if strings.Count(path, "/") >= maxDepth {
		return nil, fmt.Errorf("the path has more than %d parts", maxDepth)
	}
	return strings.Split(path, "/"), nil
}

// Bytes returns the content, unless it is longer than limit.
func (f *File) Bytes(limit int64) ([]byte, error) {
	if f.Size > limit {
		return nil, fmt.Errorf("the file has %d bytes, and at most %d are expected", f.Size, limit)
	}
	data := make([]byte, f.Size)
	rest := data
	for _, e := range f.Extents {
		if err := readAt(f.volume, rest[:e.Size], e.Offset); err != nil {
			return nil, err
		}
		rest = rest[e.Size:]
	}
	return data, nil
}

// Overwrite replaces a file's content in place with data of the same length. It changes no metadata.
func Overwrite(rw ReadWriterAt, path string, data []byte) error {
	file, err := Open(rw, path)
	if err != nil {
		return err
	}
	if file.Size != int64(len(data)) {
		return fmt.Errorf("%s has %d bytes, so %d cannot replace them in place", path, file.Size, len(data))
	}
	for _, e := range file.Extents {
		if _, err := rw.WriteAt(data[:e.Size], e.Offset); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
		data = data[e.Size:]
	}
	return nil
}

// Used returns the extents of a volume that are not free clusters, in order.
func Used(r io.ReaderAt) ([]Extent, error) {
	v, err := newReader(r)
	if err != nil {
		return nil, err
	}
	used := []Extent{{0, v.data}}
	for cluster := uint32(firstCluster); v.holds(cluster); cluster++ {
		link, err := v.link(cluster)
		if err != nil {
			return nil, err
		}
		if link != 0 {
			used = extend(used, Extent{v.offset(cluster), v.clusterSize})
		}
	}
	return used, nil
}

func extend(list []Extent, e Extent) []Extent {
	if n := len(list) - 1; n >= 0 && list[n].Offset+list[n].Size == e.Offset {
		list[n].Size += e.Size
		return list
	}
	return append(list, e)
}

// geometry is a volume's layout. clusters is a count, and the other fields are byte offsets and sizes.
type geometry struct {
	table, tableSize, data, clusterSize, clusters int64
}

func (g geometry) offset(cluster uint32) int64 {
	return g.data + (int64(cluster)-firstCluster)*g.clusterSize
}

func (g geometry) holds(cluster uint32) bool {
	return cluster >= firstCluster && int64(cluster) < g.clusters+firstCluster
}

type reader struct {
	geometry
	r    io.ReaderAt
	root uint32
	// sector is a size in bytes, reserved counts the sectors before the first table, and copies counts the tables.
	sector, reserved, copies int64
	// page caches the part of the allocation table at offset pageAt.
	page   [4096]byte
	pageAt int64
}

func newReader(r io.ReaderAt) (*reader, error) {
	boot := make([]byte, 512)
	if err := readAt(r, boot, 0); err != nil {
		return nil, err
	}
	sector, perCluster := int64(le.Uint16(boot[11:])), int64(boot[13])
	reserved, copies := int64(le.Uint16(boot[14:])), int64(boot[16])
	sectors, tableSize := int64(le.Uint32(boot[32:])), int64(le.Uint32(boot[36:]))*sector
	if sectors == 0 {
		sectors = int64(le.Uint16(boot[19:]))
	}
	var active int64
	if unmirrored := boot[40]&0x80 != 0; unmirrored {
		active = int64(boot[40] & 0x0f)
	}
	if !bytes.HasSuffix(boot, []byte{0x55, 0xaa}) || le.Uint16(boot[22:]) != 0 || reserved == 0 || active >= copies ||
		sector < 512 || sector > 4096 || bits.OnesCount64(uint64(sector*perCluster)) != 1 {
		return nil, errors.New("the first sector is not a FAT32 boot sector")
	}
	g := geometry{
		table: reserved*sector + active*tableSize, tableSize: tableSize,
		data: reserved*sector + copies*tableSize, clusterSize: sector * perCluster,
	}
	g.clusters = (sectors*sector - g.data) / g.clusterSize
	if g.clusters < 1 || g.clusters > maxClusters || (g.clusters+firstCluster)*4 > tableSize {
		return nil, damaged("its allocation table does not match its size")
	}
	if err := readAt(r, boot[:1], sectors*sector-1); err != nil {
		return nil, err
	}
	return &reader{geometry: g, r: r, root: le.Uint32(boot[44:]), sector: sector, reserved: reserved, copies: copies, pageAt: -1}, nil
}

func (v *reader) link(cluster uint32) (uint32, error) {
	at, size := int64(cluster)*4, int64(len(v.page))
	if start := at - at%size; start != v.pageAt {
		if err := readAt(v.r, v.page[:min(size, v.tableSize-start)], v.table+start); err != nil {
			return 0, err
		}
		v.pageAt = start
	}
	return le.Uint32(v.page[at%size:]) & clusterMask, nil
}

// chain follows a cluster chain to its end, which must come within limit bytes.
func (v *reader) chain(cluster uint32, limit int64) (extents []Extent, size int64, err error) {
	if limit == 0 {
		return nil, 0, nil
	}
	// Brent's algorithm detects a loop without a set of the visited clusters.
	var mark uint32
	for steps := uint(1); cluster < chainEnd; steps++ {
		if !v.holds(cluster) || cluster == mark || size == limit {
			return nil, 0, damaged("a cluster chain is broken at cluster %d", cluster)
		}
		if bits.OnesCount(steps) == 1 {
			mark = cluster
		}
		n := min(v.clusterSize, limit-size)
		extents = extend(extents, Extent{v.offset(cluster), n})
		size += n
		if cluster, err = v.link(cluster); err != nil {
			return nil, 0, err
		}
	}
	return extents, size, nil
}

func readAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errors.New("the volume is cut short")
	}
	return err
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the volume is damaged: "+format, args...)
}
