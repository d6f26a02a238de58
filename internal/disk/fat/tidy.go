package fat

import "bytes"

const (
	// cleanFlags, in the table's second link, say that the volume was unmounted cleanly and had no I/O errors.
	cleanFlags = 0x0c000000
	// Linux sets the low bit of this byte of the first sector while it has the volume mounted.
	stateOffset = 65
)

// tidy frees orphaned clusters and names, and marks the volume clean. It changes no file, so any write may be lost.
func (e *Editor) tidy() {
	for _, f := range e.dirs {
		e.writeListing(f, tidied(f.listing))
	}
	free := e.unused()
	for _, cluster := range free {
		e.setLink(cluster, 0)
	}
	e.setLink(1, e.next(1)|cleanFlags)
	e.writeTables()

	boot := e.read(0, e.sector)
	if at := int64(le.Uint16(boot[48:])); at > 0 && at < e.reserved {
		info, want := e.read(at*e.sector, e.sector), freeSpaceSector(uint32(len(free)))
		if bytes.Equal(info[:4], want[:4]) && bytes.Equal(info[484:488], want[484:488]) {
			e.writeChanged(info, overlaid(info, 488, want[488:496]), at*e.sector)
		}
	}
	e.writeChanged(boot, overlaid(boot, stateOffset, []byte{boot[stateOffset] &^ 1}), 0)
	e.sync()
}

// setLink keeps the top four bits, which are reserved.
func (e *Editor) setLink(cluster, link uint32) {
	at := e.links[cluster*4:]
	le.PutUint32(at, le.Uint32(at)&^clusterMask|link)
}

func (e *Editor) writeTables() {
	for i := range e.copies {
		at := e.reserved*e.sector + i*e.tableSize
		e.writeChanged(e.read(at, int64(len(e.links))), e.links, at)
	}
}

func (e *Editor) writeListing(f *directory, listing []byte) {
	for i, cluster := range f.clusters {
		start := int64(i) * e.clusterSize
		e.writeChanged(f.listing[start:], listing[start:start+e.clusterSize], e.offset(cluster))
	}
	f.listing = listing
}

func (e *Editor) writeChanged(have, want []byte, offset int64) {
	var changed []Extent
	for at := int64(0); at < int64(len(want)); at += e.sector {
		if !bytes.Equal(have[at:at+e.sector], want[at:at+e.sector]) {
			changed = extend(changed, Extent{at, e.sector})
		}
	}
	for _, run := range changed {
		e.write(want[run.Offset:][:run.Size], offset+run.Offset)
	}
}

func (e *Editor) read(offset, size int64) []byte {
	data := make([]byte, size)
	if e.failed == nil {
		e.failed = readAt(e.r, data, offset)
	}
	return data
}

func (e *Editor) write(data []byte, offset int64) {
	if e.failed == nil {
		_, e.failed = e.dev.WriteAt(data, offset)
		e.unsynced = true
	}
}

func (e *Editor) sync() {
	if e.failed == nil && e.unsynced {
		e.failed, e.unsynced = e.dev.Sync(), false
	}
}
