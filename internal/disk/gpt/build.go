package gpt

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/diskfs/go-diskfs/partition/gpt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	mib = 1 << 20
	// minESP is the smallest valid FAT32 volume with 4096-byte sectors, plus a margin.
	minESP = 320 * mib
	// espImages sizes the ESP for three kernel images, each twice as large as the one being built.
	espImages = 6
	// A slot of automatic size has 1.5 times the root's size, plus slotMargin.
	slotMargin = 256 * mib
	// dataMargin is for logs and etcd on a disk of automatic size that is never enlarged.
	dataMargin = 1024 * mib
	maxSize    = 64 << 40
	// maxSurplus is the most by which a raw image may exceed the automatic size. See FileSize.
	maxSurplus = 8 << 30
)

// Options set the sizes of a disk, in bytes.
type Options struct {
	SectorSize int   // 512 or 4096; zero means 512
	BootSize   int64 // roughly the size of one kernel image
	// Size and RootSize are the profile's os.size and os.rootSize, or zero for automatic. Size is rounded down to whole
	// MiB, so that the disk fits a drive of exactly that size.
	Size, RootSize int64
	// DataNeeded is what the node will unpack on the data partition.
	DataNeeded int64
}

// Builder writes one disk: first the root into Slot, and then the rest with Finish.
type Builder struct {
	file    *os.File
	options Options
	esp     Range
	// fileSize is set by Finish.
	fileSize int64
}

// New starts a disk in an empty file that is open for reading and writing.
func New(file *os.File, o Options) (*Builder, error) {
	o.SectorSize = cmp.Or(o.SectorSize, 512)
	if o.SectorSize != 512 && o.SectorSize != 4096 {
		return nil, failure.Input.Errorf("os.sectorSize is %d: use 512 or 4096", o.SectorSize)
	}
	for _, size := range []struct {
		name  string
		bytes int64
	}{{"os.size", o.Size}, {"os.rootSize", o.RootSize}, {"the kernel image", o.BootSize}, {"the data to unpack", o.DataNeeded}} {
		if size.bytes < 0 || size.bytes > maxSize {
			return nil, failure.Input.Errorf("%s is %d bytes: it must lie between 0 and %dTiB", size.name, size.bytes, maxSize>>40)
		}
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() != 0 {
		return nil, fmt.Errorf("%s is not an empty file", file.Name())
	}
	return &Builder{file: file, options: o, esp: Range{alignment, max(minESP, align(espImages*o.BootSize+32*mib))}}, nil
}

// Slot returns a writer to root slot A. It is unbounded, because Finish sizes the slot from what was written.
func (b *Builder) Slot() io.WriterAt { return io.NewOffsetWriter(b.file, b.esp.End()) }

// Finish writes the rest of the disk. rootBytes is how much of Slot the root and its hash tree took. The ESP gets the
// files in esp, by path, and a blank bootspec.PersonalFile.
func (b *Builder) Finish(root bootspec.Root, rootBytes int64, esp map[string][]byte) (*Table, error) {
	if rootBytes <= 0 || rootBytes > maxSize {
		return nil, fmt.Errorf("a root cannot have %d bytes", rootBytes)
	}
	ext4, err := loadTemplate()
	if err != nil {
		return nil, err
	}
	ranges, size, err := b.plan(rootBytes, ext4.size)
	if err != nil {
		return nil, err
	}
	info, err := b.file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > b.esp.End()+rootBytes {
		return nil, errors.New("more was written to the slot than the root's stated size")
	}
	if err := b.file.Truncate(size); err != nil {
		return nil, err
	}
	seed := fmt.Sprint(root.KernelArgs(), b.options.SectorSize, ranges)
	if err := b.writeESP(esp, seed); err != nil {
		return nil, fmt.Errorf("the EFI system partition: %w", err)
	}
	for _, block := range ext4.blocks {
		if _, err := b.file.WriteAt(block.data, ranges[bootspec.Data].Offset+block.offset); err != nil {
			return nil, err
		}
	}
	if err := b.writeGPT(ranges, size, seed); err != nil {
		return nil, err
	}
	return Read(b.file, size)
}

// FileSize returns the size at which a raw image of the finished disk should end. That is the disk's own size, unless
// Options.Size is far above the automatic one. A signature and a plain copy must pass over every zero of a file, and
// first boot grows the data partition anyway, so such an image ends at the automatic size. Shorten does that.
func (b *Builder) FileSize() int64 { return b.fileSize }

func (b *Builder) plan(rootBytes, emptyData int64) (map[bootspec.Partition]Range, int64, error) {
	o := b.options
	slot := align(rootBytes + rootBytes/2 + slotMargin)
	if o.RootSize != 0 {
		if align(o.RootSize) < rootBytes {
			return nil, 0, failure.Input.Errorf("os.rootSize is too small: the root needs %dMiB, and %dMiB leaves room for upgrades; raise it or leave it out",
				align(rootBytes)/mib, slot/mib)
		}
		slot = align(o.RootSize)
	}
	rootA := Range{b.esp.End(), slot}
	rootB := Range{rootA.End(), slot}
	// The kubelet evicts pods and deletes images once a filesystem is 85% full.
	data := emptyData + align(o.DataNeeded+o.DataNeeded/4)
	needed := rootB.End() + data + alignment
	automatic := needed + dataMargin
	size := automatic
	if o.Size != 0 {
		size = RoundSize(o.Size)
		if size < needed {
			return nil, 0, failure.Input.Errorf("os.size is too small: the disk needs %dMiB (%dMiB to boot, two roots of %dMiB, %dMiB for data); raise it or leave it out",
				needed/mib, b.esp.Size/mib, slot/mib, data/mib)
		}
	}
	b.fileSize = size
	if size > automatic+maxSurplus {
		b.fileSize = automatic
	}
	return map[bootspec.Partition]Range{
		bootspec.ESP: b.esp, bootspec.RootA: rootA, bootspec.RootB: rootB,
		bootspec.Data: {rootB.End(), size - alignment - rootB.End()},
	}, size, nil
}

func (b *Builder) writeESP(esp map[string][]byte, seed string) error {
	blank, err := bootspec.Personal{Version: bootspec.Version}.Encode()
	if err != nil {
		return err
	}
	files := map[string][]byte{bootspec.PersonalFile: blank}
	maps.Copy(files, esp)
	return fat.Write(b.esp.Section(b.file), fat.Volume{
		Size: b.esp.Size, SectorSize: b.options.SectorSize, Offset: b.esp.Offset,
		Label: "BUNDLER-ESP", Serial: le.Uint32(derive(seed, "serial")), Files: files,
	})
}

func (b *Builder) writeGPT(ranges map[bootspec.Partition]Range, size int64, seed string) error {
	sector := int64(b.options.SectorSize)
	table := gpt.Table{LogicalSectorSize: int(sector), PhysicalSectorSize: int(sector), GUID: formatGUID(derive(seed, "disk"))}
	for i, name := range order {
		kind, r := gpt.LinuxFilesystem, ranges[name]
		if name == bootspec.ESP {
			kind = gpt.EFISystemPartition
		}
		table.Partitions = append(table.Partitions, &gpt.Partition{
			Index: i + 1, Name: string(name), Type: kind, GUID: formatGUID(derive(seed, string(name))),
			Start: uint64(r.Offset / sector), End: uint64(r.End()/sector - 1), Size: uint64(r.Size),
		})
	}
	if err := table.Write(unsynced{File: b.file}, size); err != nil {
		return err
	}
	// The length in go-diskfs's protective MBR wraps around at 2 TiB.
	mbr := make([]byte, sector)
	protect(mbr, size/sector-1)
	_, err := b.file.WriteAt(mbr, 0)
	return err
}

// unsynced keeps go-diskfs from syncing the whole image. The file's owner decides when to do that.
type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

// Sys is required by go-diskfs's file interface.
func (u unsynced) Sys() (*os.File, error) { return u.File, nil }

// derive hashes seed and purpose into a version 4 GUID, in the GPT's byte order, so that disks are reproducible.
func derive(seed, purpose string) []byte {
	sum := sha256.Sum256([]byte(purpose + "\n" + seed))
	sum[7], sum[8] = sum[7]&0x0f|0x40, sum[8]&0x3f|0x80
	return sum[:16]
}

func align(n int64) int64 { return (n + alignment - 1) / alignment * alignment }
