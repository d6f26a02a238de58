package fat

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	reservedSectors = 32
	tableCopies     = 2
	infoSector      = 1
	backupSector    = 6
	fixedDisk       = 0xf8
	// maxVolumeSize keeps a table, which the writer may hold in memory, at 32 MiB.
	maxVolumeSize = 32 << 30
)

// Volume describes a new filesystem.
type Volume struct {
	// Size is at least 33 MiB with 512-byte sectors and 257 MiB with 4096, and at most 32 GiB.
	Size       int64
	SectorSize int
	// Offset is where the volume starts on its disk.
	Offset int64
	// Label is up to 11 capitals, digits, hyphens or underscores.
	Label  string
	Serial uint32
	// Files holds content by path. Directories are implied.
	Files map[string][]byte
}

// node is a file or, if children is not nil, a directory. The keys of children are in upper case.
type node struct {
	name     string
	children map[string]*node
	data     []byte
	cluster  uint32
}

// Write makes a FAT32 volume in which each file is contiguous. It writes only what is in use,
// so dst must read as zeros to begin with.
func Write(dst io.WriterAt, v Volume) error {
	g, err := v.plan()
	if err != nil {
		return err
	}
	root := &node{children: map[string]*node{}}
	for _, path := range slices.Sorted(maps.Keys(v.Files)) {
		if err := root.add(path, v.Files[path]); err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
	}
	w := &writer{geometry: g, label: v.Label, links: []uint32{clusterMask&^0xff | fixedDisk, clusterMask}}
	if err := w.place(root, nil); err != nil {
		return err
	}
	free := g.clusters + firstCluster - int64(len(w.links))
	if free < 0 {
		return fmt.Errorf("the files need %s more than a FAT32 volume of %s holds", bytesize.Size(-free*g.clusterSize), bytesize.Size(v.Size))
	}
	table, _ := binary.Append(nil, le, w.links) // fails only for a type of no fixed size
	sector := int64(v.SectorSize)
	boot, info := v.bootSector(g), freeSpaceSector(uint32(free))
	parts := map[int64][]byte{
		0: boot, infoSector * sector: info,
		backupSector * sector: boot, (backupSector + infoSector) * sector: info,
		g.table: table, g.table + g.tableSize: table,
	}
	for _, n := range w.placed {
		parts[g.offset(n.cluster)] = n.data
	}
	for _, offset := range slices.Sorted(maps.Keys(parts)) {
		if _, err := dst.WriteAt(parts[offset], offset); err != nil {
			return fmt.Errorf("writing the FAT32 volume: %w", err)
		}
	}
	return nil
}

// plan picks the largest cluster size, up to 4 KiB, that still gives the volume enough clusters to be FAT32.
func (v Volume) plan() (geometry, error) {
	sector := int64(v.SectorSize)
	switch {
	case sector != 512 && sector != 4096:
		return geometry{}, fmt.Errorf("a sector has 512 or 4096 bytes, not %d", sector)
	case v.Size > maxVolumeSize:
		return geometry{}, fmt.Errorf("a FAT32 volume has at most %s, not %s", bytesize.Size(maxVolumeSize), bytesize.Size(v.Size))
	case v.Offset < 0 || v.Offset%sector != 0 || v.Offset/sector > math.MaxUint32:
		return geometry{}, fmt.Errorf("a FAT32 volume cannot start at byte %d", v.Offset)
	case len(v.Label) > len(shortName{}) || strings.Trim(v.Label, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "":
		return geometry{}, fmt.Errorf("the label %q is not up to 11 capitals, digits, hyphens or underscores", v.Label)
	}
	for cluster := int64(4096); cluster >= sector; cluster /= 2 {
		g := geometry{table: reservedSectors * sector, clusterSize: cluster}
		g.tableSize = roundUp((v.Size/cluster+firstCluster)*4, cluster)
		g.data = g.table + tableCopies*g.tableSize
		g.clusters = (v.Size - g.data) / cluster
		// Drivers disagree by a few clusters on where FAT16 ends, so keep a margin.
		if g.clusters >= minClusters+16 {
			return g, nil
		}
	}
	return geometry{}, fmt.Errorf("%s is too small for FAT32, which needs %d sectors of %d bytes for its files", bytesize.Size(v.Size), minClusters, sector)
}

func (n *node) add(path string, data []byte) error {
	names, err := split(path)
	if err != nil {
		return err
	}
	if int64(len(data)) > math.MaxUint32 {
		return errors.New("a file on FAT is smaller than 4 GiB")
	}
	for i, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
		isFile, key := i == len(names)-1, strings.ToUpper(name)
		child := n.children[key]
		switch {
		case child != nil && (isFile || child.children == nil):
			return fmt.Errorf("%q is there already, and FAT ignores case", child.name)
		case isFile:
			child = &node{name: name, data: data}
		case child == nil:
			child = &node{name: name, children: map[string]*node{}}
		}
		n.children[key] = child
		n = child
	}
	return nil
}

type writer struct {
	geometry
	label  string
	links  []uint32
	placed []*node
}

func (w *writer) place(n, parent *node) error {
	size := int64(len(n.data))
	if n.children != nil {
		// The children have no clusters yet, but the listing's length does not depend on them.
		size = max(int64(len(w.list(n, parent))), 1)
		if size > maxDirSize {
			return fmt.Errorf("the directory %q has more names than FAT holds", cmp.Or(n.name, "/"))
		}
	}
	if size == 0 {
		return nil
	}
	n.cluster = uint32(len(w.links))
	for ; size > w.clusterSize; size -= w.clusterSize {
		w.links = append(w.links, uint32(len(w.links)+1))
	}
	w.links = append(w.links, clusterMask)
	w.placed = append(w.placed, n)
	for _, key := range slices.Sorted(maps.Keys(n.children)) {
		if err := w.place(n.children[key], n); err != nil {
			return err
		}
	}
	if n.children != nil {
		n.data = w.list(n, parent)
	}
	return nil
}

func (w *writer) list(dir, parent *node) (listing []byte) {
	if parent != nil {
		up := parent.cluster
		if up == firstCluster {
			up = 0 // The root is cluster 0 to its children.
		}
		listing = appendEntry(listing, pad(".", ""), attrDir, dir.cluster, 0)
		listing = appendEntry(listing, pad("..", ""), attrDir, up, 0)
	} else if w.label != "" {
		listing = appendEntry(listing, padLabel(w.label), attrLabel, 0, 0)
	}
	tail := 0
	for _, key := range slices.Sorted(maps.Keys(dir.children)) {
		n := dir.children[key]
		short := shorten(n.name, func(name string) bool { return dir.children[name] != nil }, &tail)
		listing = appendLongName(listing, n.name, short)
		if n.children != nil {
			listing = appendEntry(listing, short, attrDir, n.cluster, 0)
		} else {
			listing = appendEntry(listing, short, attrArchive, n.cluster, len(n.data))
		}
	}
	return listing
}

func padLabel(label string) shortName { return shortName([]byte(fmt.Sprintf("%-11s", label))) }

func (v Volume) bootSector(g geometry) []byte {
	sector := int64(v.SectorSize)
	b := make([]byte, 512)
	copy(b, "\xeb\x58\x90MSWIN4.1")
	le.PutUint16(b[11:], uint16(sector))
	b[13] = byte(g.clusterSize / sector)
	le.PutUint16(b[14:], reservedSectors)
	b[16], b[21] = tableCopies, fixedDisk
	le.PutUint16(b[24:], 32) // sectors on a track
	le.PutUint16(b[26:], 64) // heads
	le.PutUint32(b[28:], uint32(v.Offset/sector))
	le.PutUint32(b[32:], uint32(v.Size/sector))
	le.PutUint32(b[36:], uint32(g.tableSize/sector))
	le.PutUint32(b[44:], firstCluster)
	le.PutUint16(b[48:], infoSector)
	le.PutUint16(b[50:], backupSector)
	b[64], b[66] = 0x80, 0x29 // the first hard disk; a serial and a label follow
	le.PutUint32(b[67:], v.Serial)
	label := padLabel(cmp.Or(v.Label, "NO NAME"))
	copy(b[71:], label[:])
	copy(b[82:], "FAT32   ")
	copy(b[90:], "\xcd\x18\xeb\xfe") // A BIOS that jumps here is sent on to its next device.
	b[510], b[511] = 0x55, 0xaa
	return b
}

func freeSpaceSector(free uint32) []byte {
	b := make([]byte, 512)
	copy(b, "RRaA")
	copy(b[484:], "rrAa")
	le.PutUint32(b[488:], free)
	le.PutUint32(b[492:], firstCluster) // where the search for a free cluster starts
	b[510], b[511] = 0x55, 0xaa
	return b
}
