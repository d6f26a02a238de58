// Package iso writes ISO 9660 volumes that UEFI firmware boots from a CD or a USB stick, and recognises them.
package iso

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/disk/gpt"
)

const (
	// HeadSize is the space reserved for the descriptors and the directory. Files come after it.
	HeadSize = 1 << 20
	// SectorSize is the unit of the partition table, so a USB stick must have sectors of this size.
	SectorSize = 512

	block = 2048
	// padding follows the last file, since a drive may fail to read the last blocks of a burnt CD.
	padding = 1 << 20
	maxSize = math.MaxUint32 * block
	// maxFiles keeps the directory within the head, even if large files need several records each.
	maxFiles = 1000
)

// The block numbers of the head. Blocks 0 to 15 are the system area, which holds the partition table.
const (
	primaryBlock = 16 + iota
	bootRecordBlock
	terminatorBlock
	catalogBlock
	littlePathsBlock
	bigPathsBlock
	dirBlock
)

var (
	le, be = binary.LittleEndian, binary.BigEndian

	labelPattern = regexp.MustCompile(`^[A-Z0-9_]{1,32}$`)
	idPattern    = regexp.MustCompile(`^[A-Z0-9_]{0,128}$`)
	namePattern  = regexp.MustCompile(`^[A-Z0-9_]{1,20}\.[A-Z0-9_]{1,8}$`)
)

// File is a contiguous range of the volume, which starts at a multiple of 2048.
type File struct {
	// Name is in capitals, with one dot.
	Name string
	gpt.Range
}

// Volume describes an ISO with a single directory.
type Volume struct {
	// Label and ID have up to 32 and 128 characters, from A-Z, 0-9 and underscore.
	Label, ID string
	// Boot is the FAT volume that the firmware boots. Others must follow it, in order of offset.
	Boot   File
	Others []File
}

// Write adds reproducible ISO 9660 metadata around the files that dst already holds, and returns the volume's size.
func Write(dst io.WriterAt, v Volume) (int64, error) {
	files := append([]File{v.Boot}, v.Others...)
	size, err := v.check(files)
	if err != nil {
		return 0, err
	}
	head := make([]byte, HeadSize)
	at := func(n int) []byte { return head[n*block:] }
	listing := directory(files)
	copy(at(dirBlock), listing)
	copy(at(littlePathsBlock), pathTable(le))
	copy(at(bigPathsBlock), pathTable(be))
	v.primary(at(primaryBlock), size, len(listing))
	bootRecord(at(bootRecordBlock))
	descriptor(at(terminatorBlock), 0xff)
	catalog(at(catalogBlock), v.Boot.Offset)
	v.partitionTable(head)
	if _, err := dst.WriteAt(head, 0); err != nil {
		return 0, err
	}
	_, err = dst.WriteAt(make([]byte, padding), size-padding)
	return size, err
}

func (v Volume) check(files []File) (size int64, err error) {
	switch {
	case !labelPattern.MatchString(v.Label) || !idPattern.MatchString(v.ID):
		return 0, fmt.Errorf("%q and %q cannot be the label and the ID of an ISO", v.Label, v.ID)
	case len(files) > maxFiles:
		return 0, fmt.Errorf("an ISO has at most %d files", maxFiles)
	case v.Boot.Size == 0 || v.Boot.Size%SectorSize != 0 || v.Boot.End() > math.MaxUint32:
		return 0, fmt.Errorf("%s must be whole sectors, within the first 4 GiB of the ISO", v.Boot.Name)
	}
	size = HeadSize
	for i, f := range files {
		switch {
		case !namePattern.MatchString(f.Name) || slices.ContainsFunc(files[:i], func(other File) bool { return other.Name == f.Name }):
			return 0, fmt.Errorf("%q cannot name a file of this ISO", f.Name)
		case f.Offset < size || f.Offset%block != 0 || f.Size < 0:
			return 0, fmt.Errorf("%s cannot start at byte %d of the ISO", f.Name, f.Offset)
		case f.Size > maxSize-2*padding-f.Offset:
			return 0, fmt.Errorf("%s has %s, and an ISO holds less than %s", f.Name, bytesize.Size(f.Size), bytesize.Size(maxSize))
		}
		size = f.End()
	}
	return (size+padding-1)/padding*padding + padding, nil
}
