// Package squashfs writes a tree as a SquashFS 4.0 filesystem with zstd, in one pass. For patches, it also says
// where such an image keeps what, and stores single files and tables in the same way.
//
// The output depends only on the tree. Changing one file may move the stored blocks of distant files but does not alter
// them, so the delta between two images is small.
package squashfs

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/disk/fstree"
)

const (
	blockLog  = 17
	blockSize = 1 << blockLog
	// alignment is dm-verity's block size. It needs at least two blocks to have a hash tree.
	alignment = 4096
	minSize   = 2 * alignment

	magic        = 0x73717368
	zstdID       = 6
	flagNoXattrs = 0x200
	// none stands for no fragment or no xattrs, and noTable for a table that is left out.
	none    = math.MaxUint32
	noTable = math.MaxUint64
)

var le = binary.LittleEndian

type superblock struct {
	Magic, Inodes, ModTime, BlockSize, Fragments   uint32
	Compressor, BlockLog, Flags, IDs, Major, Minor uint16

	Root, BytesUsed                                                     uint64
	IDTable, XattrTable, InodeTable, DirTable, FragmentTable, NFSExport uint64
}

// Write stores root at the start of dst, and returns the size, which is a multiple of 4096 and at least 8192. It writes
// sequentially, and then rewrites the superblock. It refuses a tree that exceeds the limits before reading any content.
// Times are clamped to the years 1970 to 2106, and Losses lists the xattrs that are dropped.
func Write(ctx context.Context, dst io.WriterAt, root *fstree.Node) (size int64, err error) {
	tree, err := newPlan(root)
	if err != nil {
		return 0, err
	}
	encoder, err := newEncoder(workers())
	if err != nil {
		return 0, err
	}
	super := superblock{
		Magic: magic, BlockSize: blockSize, BlockLog: blockLog, Compressor: zstdID, Major: 4, NFSExport: noTable,
		Inodes: uint32(len(tree.inodes)), IDs: uint16(len(tree.owners)),
	}
	out := &output{w: bufio.NewWriterSize(io.NewOffsetWriter(dst, 0), batchSize)}
	out.write(make([]byte, binary.Size(super)))
	fragments, err := writeData(ctx, out, encoder, tree.files)
	if err != nil {
		return 0, err
	}
	writeTables(out, encoder, tree, fragments, &super)
	super.BytesUsed = out.offset
	padded := max(minSize, (out.offset+alignment-1)/alignment*alignment)
	out.write(make([]byte, padded-out.offset))
	if err := out.w.Flush(); err != nil {
		return 0, writeError(err)
	}
	if err := binary.Write(io.NewOffsetWriter(dst, 0), le, super); err != nil {
		return 0, writeError(err)
	}
	return int64(padded), nil
}

func writeError(err error) error { return fmt.Errorf("write the root filesystem: %w", err) }

// writeTables writes the tables without gaps, in the only order that the kernel accepts.
func writeTables(out *output, encoder *zstd.Encoder, tree *plan, fragments []fragment, super *superblock) {
	empty := metadata{encoder: encoder}
	t := &tables{inodes: empty, dirs: empty, owners: tree.ownerIndex}
	t.xattrs = xattrTable{pairs: empty, sets: empty, known: map[string]uint32{}}
	t.add(tree.inodes[0], super.Inodes+1)
	super.Root = tree.inodes[0].at.reference()
	super.InodeTable = t.inodes.writeTo(out)
	super.DirTable = t.dirs.writeTo(out)

	list := &metadata{encoder: encoder}
	for _, f := range fragments {
		list.put(record{}.u64(f.start).u32(f.size, 0))
	}
	super.Fragments, super.FragmentTable = uint32(len(fragments)), list.writeIndexed(out, nil)

	list = &metadata{encoder: encoder}
	list.put(record{}.u32(tree.owners...))
	super.IDTable = list.writeIndexed(out, nil)

	super.XattrTable = t.xattrs.writeTo(out)
	if super.XattrTable == noTable {
		super.Flags |= flagNoXattrs
	}
}

// output counts what is written. After a failed write, bufio returns the same error from every later call.
type output struct {
	w      *bufio.Writer
	offset uint64
	err    error
}

func (o *output) write(p []byte) {
	if len(p) >= batchSize {
		// bufio passes a write of this size straight through, without copying, if its buffer is empty.
		_ = o.w.Flush()
	}
	_, o.err = o.w.Write(p)
	o.offset += uint64(len(p))
}
