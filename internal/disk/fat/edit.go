package fat

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// Device holds a volume. Sync returns once all that was written would survive a power cut.
type Device interface {
	ReadWriterAt
	Sync() error
}

// Editor changes a volume that nothing else is using. Each call is durable once it returns, and a power cut during a
// call harms no other file.
//
// A change is committed by writing one sector of a directory. The data that it refers to is synced before that write,
// and the clusters that it orphans are freed afterwards, or by the next Edit.
type Editor struct {
	*Contents
	dev Device
	// failed is the device's first error. The volume's state is unknown after it, so nothing more is written.
	failed   error
	unsynced bool
}

// Edit checks a volume as Survey does, then cleans up what a power cut or another driver left behind.
func Edit(dev Device, size int64) (_ *Editor, err error) {
	contents, err := Survey(dev, size)
	if err != nil {
		return nil, err
	}
	defer annotate(&err, "tidying")
	// Survey may have read unsynced writes of a process that was killed. Make them durable before relying on them.
	e := &Editor{Contents: contents, dev: dev, unsynced: true}
	e.sync()
	e.tidy()
	if e.failed != nil {
		return nil, e.failed
	}
	return e, nil
}

// Create adds a file to an existing directory. After a power cut, the file is either absent or complete. If the name is
// in use, the error is fs.ErrExist. A name has at most 195 characters.
func (e *Editor) Create(path string, data []byte) (err error) {
	defer annotate(&err, "creating "+path)
	f, name, err := e.parent(path)
	if err != nil {
		return err
	}
	clusters, spare, err := e.allocate(data)
	if err != nil {
		return err
	}
	slots, err := f.slots(name, appendEntry(nil, shortName{}, attrArchive, firstOf(clusters), len(data)))
	if err != nil {
		return err
	}
	at, err := e.makeRoom(f, len(slots), spare)
	if err != nil {
		return err
	}
	e.store(clusters, data)
	e.commit(f, overlaid(f.listing, at, slots))
	return e.refresh()
}

// allocate chooses unused clusters for data, and returns the other unused ones too. It changes nothing.
func (e *Editor) allocate(data []byte) (clusters, spare []uint32, _ error) {
	size, free := int64(len(data)), e.unused()
	if size > math.MaxUint32 {
		return nil, nil, errors.New("a file on FAT is smaller than 4 GiB")
	}
	count := int(roundUp(size, e.clusterSize) / e.clusterSize)
	if count > len(free) {
		return nil, nil, fmt.Errorf("it has %s, and %s are free", bytesize.Size(size), bytesize.Size(e.Free()))
	}
	return free[:count], free[count:], nil
}

// firstOf returns the cluster that a file's entry names, which is 0 for an empty file.
func firstOf(clusters []uint32) uint32 {
	if len(clusters) == 0 {
		return 0
	}
	return clusters[0]
}

// Rename moves a file to an unused name in any existing directory. After a power cut the file is complete under one
// name or both. If both, Remove or a repeat of the Rename deletes one name and keeps the content.
func (e *Editor) Rename(from, to string) (err error) {
	defer annotate(&err, "renaming "+from+" to "+to)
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
	if start := old.start / atomicWrite * atomicWrite; target == source && old.end <= start+atomicWrite {
		listing := markDeleted(source.listing, old.start, old.end)
		if at, found := firstFit(listing[start:start+atomicWrite], len(slots)); found {
			e.commit(source, overlaid(listing, start+at, slots))
			return e.refresh()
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
	defer annotate(&err, "removing "+path)
	f, r, err := e.find(path)
	if err != nil {
		return err
	}
	return e.remove(f, r)
}

// remove deletes only the slots in the short entry's sector, which is atomic, and leaves earlier parts of the long name
// to tidy. If those went first, a power cut could leave the file under its short name.
func (e *Editor) remove(f *directory, r record) error {
	e.commit(f, markDeleted(f.listing, max(r.start, (r.end-1)/atomicWrite*atomicWrite), r.end))
	return e.refresh()
}

// makeRoom returns the offset of size free bytes within one sector of f, and grows f if it has none.
func (e *Editor) makeRoom(f *directory, size int, free []uint32) (int, error) {
	at, found := firstFit(f.listing, size)
	if !found {
		at = len(f.listing)
		if len(free) == 0 || int64(at)+e.clusterSize > maxDirSize {
			return 0, errors.New("the directory is full and cannot grow")
		}
		empty := make([]byte, e.clusterSize)
		e.store(free[:1], empty)
		e.sync()
		e.setLink(f.clusters[len(f.clusters)-1], free[0])
		e.writeTables()
		f.clusters, f.listing = append(f.clusters, free[0]), append(f.listing, empty...)
	}
	// Drivers stop reading at the first never-used slot, so mark any before the new entry as deleted.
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

func (e *Editor) commit(f *directory, listing []byte) {
	e.sync()
	e.writeListing(f, listing)
	e.sync()
}

func (e *Editor) refresh() error {
	if e.failed != nil {
		return e.failed
	}
	contents, err := survey(e.r)
	e.failed = err
	if err == nil {
		e.Contents = contents
		e.tidy()
	}
	return e.failed
}
