package squashfs

import (
	"io/fs"
	"math"
)

const (
	// maxRun is the most entries that can share one header in a directory listing.
	maxRun = 256
	// A directory's stored size includes dotEntries bytes for "." and "..", which are not stored.
	dotEntries = 3
)

type tables struct {
	inodes, dirs metadata
	xattrs       xattrTable
	owners       map[uint32]uint16
}

// add writes a directory's children before the directory, whose listing needs their positions.
func (t *tables) add(in *inode, parent uint32) {
	if in.written {
		return
	}
	for _, e := range in.entries {
		t.add(e.inode, in.number)
	}
	node := in.node
	xattrs := t.xattrs.add(node.Xattrs)
	var body record
	wide := xattrs != none
	switch in.kind {
	case kindDir:
		body, wide = t.dirBody(in, parent, xattrs)
	case kindFile:
		body, wide = fileBody(in, xattrs)
	default:
		body = specialBody(in, xattrs)
	}
	form := uint16(in.kind)
	if wide {
		form += extended
	}
	in.at, in.written = t.inodes.next(), true
	t.inodes.put(record{}.u16(form, permissions(node.Mode), t.owners[node.UID], t.owners[node.GID]).u32(modTime(node), in.number))
	t.inodes.put(body)
}

func permissions(mode fs.FileMode) uint16 {
	bits := uint16(mode.Perm())
	for i, flag := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&flag != 0 {
			bits |= 0o1000 << i
		}
	}
	return bits
}

func fileBody(in *inode, xattrs uint32) (body record, wide bool) {
	size := uint64(in.node.Size)
	wide = xattrs != none || in.links > 1 || in.sparse > 0 || max(size, in.start) > math.MaxUint32
	if wide {
		body = body.u64(in.start, size, in.sparse).u32(in.links, in.fragment, in.fragmentOffset, xattrs)
	} else {
		body = body.u32(uint32(in.start), in.fragment, in.fragmentOffset, uint32(size))
	}
	return body.u32(in.blocks...), wide
}

func specialBody(in *inode, xattrs uint32) record {
	node, body := in.node, record{}.u32(in.links)
	switch in.kind {
	case kindSymlink:
		body = body.u32(uint32(len(node.Link))).text(node.Link)
	case kindBlock, kindChar:
		body = body.u32(node.Minor&0xff | node.Major<<8 | node.Minor&^0xff<<12)
	}
	if xattrs != none {
		body = body.u32(xattrs)
	}
	return body
}

// dirBody writes a directory's listing and returns its inode's body. That includes an index of the first name in each
// later block, so that the kernel can look up a name without decompressing the whole listing.
func (t *tables) dirBody(in *inode, parent, xattrs uint32) (body record, wide bool) {
	start := t.dirs.next()
	var index record
	var indexed uint16
	var size uint32
	for rest, block := in.entries, start.block; len(rest) > 0; {
		at := t.dirs.next()
		if at.block != block && indexed < math.MaxUint16 {
			index = index.u32(size, uint32(at.block), uint32(len(rest[0].name)-1)).text(rest[0].name)
			indexed, block = indexed+1, at.block
		}
		run, count := encodeRun(rest, metadataSize-int(at.offset))
		t.dirs.put(run)
		rest, size = rest[count:], size+uint32(len(run))
	}
	size += dotEntries
	if xattrs == none && indexed == 0 && size <= math.MaxUint16 {
		return body.u32(uint32(start.block), in.links).u16(uint16(size), start.offset).u32(parent), false
	}
	body = body.u32(in.links, size, uint32(start.block), parent).u16(indexed, start.offset).u32(xattrs)
	return append(body, index...), true
}

// encodeRun encodes the leading entries that can share a header, and stops once it has used room bytes.
func encodeRun(entries []entry, room int) (run record, count int) {
	first := entries[0].inode
	run = run.u32(0, uint32(first.at.block), first.number)
	for _, e := range entries[:min(len(entries), maxRun)] {
		delta := int64(e.inode.number) - int64(first.number)
		if e.inode.at.block != first.at.block || delta != int64(int16(delta)) || count > 0 && len(run) >= room {
			break
		}
		run = run.u16(e.inode.at.offset, uint16(delta), uint16(e.inode.kind), uint16(len(e.name)-1)).text(e.name)
		count++
	}
	le.PutUint32(run, uint32(count-1))
	return run, count
}
