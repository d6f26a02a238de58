package fat

import (
	"bytes"
	"errors"
)

// Replace gives an existing file new content. After a power cut, the file has either all of the old content or all of
// the new, so the volume needs room for both.
//
// The new content is read back before the file switches to it. uncache is called first, and must make that read come
// from the drive.
func (e *Editor) Replace(path string, data []byte, uncache func() error) (err error) {
	defer annotate(&err, "replacing "+path)
	f, old, err := e.find(path)
	if err != nil {
		return err
	}
	clusters, _, err := e.allocate(data)
	if err != nil {
		return err
	}
	e.store(clusters, data)
	e.sync()
	if e.failed != nil {
		return e.failed
	}
	if err := e.readBack(clusters, data, uncache); err != nil {
		return errors.Join(err, e.refresh())
	}
	// A short entry never spans two sectors, and it holds both the first cluster and the size.
	listing := bytes.Clone(f.listing)
	setContent(listing[old.end-entrySize:old.end], firstOf(clusters), len(data))
	e.commit(f, listing)
	return e.refresh()
}

// readBack follows the chain in the stored table, as firmware will.
func (e *Editor) readBack(clusters []uint32, want []byte, uncache func() error) error {
	if err := uncache(); err != nil {
		return err
	}
	stored, err := newReader(e.r)
	if err != nil {
		return err
	}
	extents, size, err := stored.chain(firstOf(clusters), int64(len(want)))
	if err != nil {
		return err
	}
	got, err := (&File{Size: size, Extents: extents, volume: e.r}).Bytes(size)
	if err == nil && !bytes.Equal(got, want) {
		err = errors.New("the new content reads back changed, so the old is kept; check this drive")
	}
	return err
}
