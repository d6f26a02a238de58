package fat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// Device holds a volume. Sync returns once all that was written would survive a power cut.
type Device interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
}

// Editor changes a volume that nothing else is using. A call is durable when it returns, and
// if the power goes before that, no other file is harmed.
//
// A change takes effect with the write of one sector of a folder. What it needs is synced before
// that, and what it leaves over is tidied afterwards, or by the next Edit.
type Editor struct {
	*Contents
	dev Device
	// failed is the device's first error. What the disk holds is then unknown, so no more is written.
	failed   error
	unsynced bool
}

// Edit checks a volume as Survey does, and then tidies what a power cut or another driver has left.
func Edit(dev Device, size int64) (_ *Editor, err error) {
	contents, err := Survey(dev, size)
	if err != nil {
		return nil, err
	}
	defer explain(&err, "tidying")
	// A program that was killed may have left writes, which have now been read, in a cache.
	e := &Editor{Contents: contents, dev: dev, unsynced: true}
	e.sync()
	if e.tidy(); e.failed != nil {
		return nil, e.failed
	}
	return e, nil
}

// Create adds a file to a folder that exists. After a power cut, it is absent or whole.
// If the name is in use, the error is fs.ErrExist. A name has at most 195 characters.
func (e *Editor) Create(path string, data []byte) (err error) {
	defer explain(&err, "creating "+path)
	f, name, err := e.parent(path)
	if err != nil {
		return err
	}
	size, free := int64(len(data)), e.unused()
	if size > math.MaxUint32 {
		return errors.New("a file on FAT is smaller than 4 GiB")
	}
	count := int(roundUp(size, e.clusterSize) / e.clusterSize)
	if count > len(free) {
		return fmt.Errorf("it has %s, and %s are free", bytesize.Size(size), bytesize.Size(e.Free()))
	}
	var first uint32
	if count > 0 {
		first = free[0]
	}
	slots, err := f.slots(name, appendEntry(nil, shortName{}, attrArchive, first, len(data)))
	if err != nil {
		return err
	}
	at, err := e.makeRoom(f, len(slots), free[count:])
	if err != nil {
		return err
	}
	e.store(free[:count], data)
	e.commit(f, overlaid(f.listing, at, slots))
	return e.settle()
}

// Rename moves a file to a name that is not in use, in any folder that exists. After a power cut it
// is whole under either name or both. Remove, or the same Rename, then takes one and spares the other.
func (e *Editor) Rename(from, to string) (err error) {
	defer explain(&err, "renaming "+from+" to "+to)
	source, old, err := e.find(from)
	if err != nil {
		return err
	}
	target, name, err := e.parent(to)
	if err != nil {
		return err
	}
	if twin, found := lookUp(target.listing, name); found && twin.entry == old.entry && (target != source || twin.end != old.end) {
		return e.remove(source, old)
	}
	slots, err := target.slots(name, source.listing[old.end-entrySize:old.end])
	if err != nil {
		return err
	}
	if start := old.start / atom * atom; target == source && old.end <= start+atom {
		listing := without(source.listing, old.start, old.end)
		if at, found := firstFit(listing[start:start+atom], len(slots)); found {
			e.commit(source, overlaid(listing, start+at, slots))
			return e.settle()
		}
	}
	at, err := e.makeRoom(target, len(slots), e.unused())
	if err != nil {
		return err
	}
	e.commit(target, overlaid(target.listing, at, slots))
	return e.remove(source, old)
}

// Remove deletes a file. If there is none, the error is fs.ErrNotExist.
func (e *Editor) Remove(path string) (err error) {
	defer explain(&err, "removing "+path)
	f, r, err := e.find(path)
	if err != nil {
		return err
	}
	return e.remove(f, r)
}

// remove leaves a long name's parts in an earlier sector for later. If they went first, the file
// would be there under its short name.
func (e *Editor) remove(f *folder, r record) error {
	e.commit(f, without(f.listing, max(r.start, (r.end-1)/atom*atom), r.end))
	return e.settle()
}

// makeRoom returns where size bytes of slots can go within one sector of f.
func (e *Editor) makeRoom(f *folder, size int, free []uint32) (int, error) {
	at, found := firstFit(f.listing, size)
	if !found {
		if at = len(f.listing); len(free) == 0 || int64(at)+e.clusterSize > maxFolderSize {
			return 0, errors.New("the folder is full and cannot grow")
		}
		empty := make([]byte, e.clusterSize)
		e.store(free[:1], empty)
		e.sync()
		e.setLink(f.clusters[len(f.clusters)-1], free[0])
		e.writeTables()
		f.clusters, f.listing = append(f.clusters, free[0]), append(f.listing, empty...)
	}
	// Drivers stop at the first slot that was never used.
	listing := bytes.Clone(f.listing)
	for slot := 0; slot < at; slot += entrySize {
		if listing[slot] == 0 {
			listing[slot] = deleted
		}
	}
	e.writeListing(f, listing)
	return at, nil
}

func (e *Editor) store(clusters []uint32, data []byte) {
	for _, extent := range e.file(clusters, int64(len(data))).Extents {
		e.write(data[:extent.Size], extent.Offset)
		data = data[extent.Size:]
	}
	next := uint32(clusterMask)
	for i := len(clusters) - 1; i >= 0; i-- {
		e.setLink(clusters[i], next)
		next = clusters[i]
	}
	e.writeTables()
}

func (e *Editor) commit(f *folder, listing []byte) {
	e.sync()
	e.writeListing(f, listing)
	e.sync()
}

func (e *Editor) settle() error {
	if e.failed != nil {
		return e.failed
	}
	contents, err := survey(e.r)
	if e.failed = err; err == nil {
		e.Contents = contents
		e.tidy()
	}
	return e.failed
}
