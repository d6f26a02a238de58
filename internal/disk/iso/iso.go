// Package iso writes ISO 9660 volumes that UEFI firmware starts from a CD or from a stick, and knows them again.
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
	// HeadSize is the room for the tables and the folder. Files lie after it.
	HeadSize = 1 << 20
	// SectorSize is what the partition table counts in, so a stick must have it.
	SectorSize = 512

	block = 2048
	// padding follows the last file, since a drive may fail to read the last blocks of a burnt CD.
	padding = 1 << 20
	maxSize = math.MaxUint32 * block
	// maxFiles keeps the folder within the head, however large they are.
	maxFiles = 1000
)

// The blocks of the head. Those before the first are left to the partition table.
const (
	primaryBlock = 16 + iota
	bootRecordBlock
	terminatorBlock
	catalogBlock
	littlePathsBlock
	bigPathsBlock
	folderBlock
)

var (
	le, be = binary.LittleEndian, binary.BigEndian

	labelPattern = regexp.MustCompile(`^[A-Z0-9_]{1,32}$`)
	idPattern    = regexp.MustCompile(`^[A-Z0-9_]{0,128}$`)
	namePattern  = regexp.MustCompile(`^[A-Z0-9_]{1,20}\.[A-Z0-9_]{1,8}$`)
)

// File is one run of bytes, which starts at a multiple of 2048.
type File struct {
	// Name is in capitals, with one dot.
	Name string
	gpt.Range
}

// Volume has one folder.
type Volume struct {
	// Label and ID are of capitals, digits and underscores: up to 32, and up to 128.
	Label, ID string
	// Boot is a FAT volume, which the firmware starts. The others follow it, in order.
	Boot   File
	Others []File
}

// Write puts the tables around files that dst already holds, and returns the volume's size.
// It holds no time and nothing random.
func Write(dst io.WriterAt, v Volume) (int64, error) {
	files := append([]File{v.Boot}, v.Others...)
	size, err := v.check(files)
	if err != nil {
		return 0, err
	}
	head := make([]byte, HeadSize)
	at := func(n int) []byte { return head[n*block:] }
	listing := folder(files)
	copy(at(folderBlock), listing)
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
