package initrd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/pkg/store"
)

// etcOverlay is the booted root's /etc as the lower layer, with the local changes on the data partition as the upper.
type etcOverlay struct {
	lower, data string
	root        store.Digest
	sync        func() error
	warn        func(error)
	// renew adapts the rest of the data partition to a new root. Every boot calls it until the record names that root.
	renew func() error
}

func (e etcOverlay) upper(name string) string { return filepath.Join(e.data, etcUpper, name) }

// mount mounts the overlay on the root's /etc, and writes HiddenFile beneath top.
func (e etcOverlay) mount(top string) error {
	upper, work := e.upper("."), filepath.Join(e.data, etcWork)
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	var hidden []string
	if err := catchPanic(func() (err error) { hidden, err = e.reconcile(); return err }); err != nil {
		e.warn(fmt.Errorf("local copies in /etc may hide this root's files, and the next boot checks again: %w", err))
	}
	if err := writeHidden(top, hidden); err != nil {
		e.warn(err)
	}
	// The features that are turned off would tie the upper layer to one lower layer, which an upgrade replaces.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,index=off,metacopy=off,redirect_dir=off,xino=off", e.lower, upper, work)
	return mount("overlay", e.lower, "overlay", 0, options)
}

// reconcile adapts the upper layer to the booted root, and returns the paths where it still hides that root's changes.
func (e etcOverlay) reconcile() (hidden []string, err error) {
	record, err := e.load()
	if err != nil {
		return nil, err
	}
	if record == nil || record.Root != e.root {
		if err := e.renew(); err != nil {
			e.warn(fmt.Errorf("the data partition may lack directories that this root brings: %w", err))
		}
	}
	if record == nil {
		etc, err := scanEtc(e.lower)
		if err != nil {
			return nil, err
		}
		return nil, e.store(&etcRecord{Version: etcRecordVersion, Root: e.root, Etc: etc})
	}
	if err := e.finish(record); err != nil {
		return nil, err
	}
	if record.Root != e.root {
		if record, err = e.switchFrom(record); err != nil {
			return nil, err
		}
	}
	if len(record.Hidden)+len(record.HiddenRows) == 0 {
		return nil, nil
	}
	upper, err := scanEtc(e.upper("."), record.Etc)
	if err == nil && record.pruneHidden(upper) {
		err = e.store(record)
	}
	return record.hiddenPaths(), err
}

func (e etcOverlay) switchFrom(old *etcRecord) (*etcRecord, error) {
	etc, err := scanEtc(e.lower)
	if err != nil {
		return nil, err
	}
	upper, err := scanEtc(e.upper("."), old.Etc, etc)
	if err != nil {
		return nil, err
	}
	plan := planSwitch(old, upper, e.root, etc)
	for _, name := range plan.unmasked {
		if err := errors.Join(unix.Lremovexattr(e.upper(name), opaqueXattr), e.sync()); err != nil {
			return nil, err
		}
	}
	for _, name := range plan.dropped {
		if err := os.Remove(e.upper(name)); err != nil {
			return nil, err
		}
	}
	if err := e.store(plan.record); err != nil {
		return nil, err
	}
	return plan.record, e.finish(plan.record)
}

// finish carries out the account merges and directory changes in the record. It is safe to repeat after an
// interruption, even if the node has run and been edited in between.
func (e etcOverlay) finish(record *etcRecord) error {
	if !record.Last.Unfinished {
		return nil
	}
	upper, err := scanEtc(e.upper("."), record.Etc)
	if err != nil {
		return err
	}
	for _, f := range accountFiles {
		merge, planned := record.Last.Merges[f.name]
		now, present := upper.Accounts[f.name]
		if !planned || !present {
			continue
		}
		if merged, _ := f.merge(merge.Before, now, merge.After); !bytes.Equal(merged, now) {
			if err := e.replace(e.upper(f.name), merged, copyAttributes); err != nil {
				return err
			}
		}
		if !f.numbered {
			continue
		}
		for _, pair := range sharedIDs(merge.Before, merge.After, record.Etc.Accounts[f.name]) {
			e.warn(fmt.Errorf("in /etc/%s, the root's %s has the same ID as the local %s; give %[3]s another ID", f.name, pair[0], pair[1]))
		}
	}
	for _, name := range record.Last.Dirs {
		if have := upper.Entries[name]; have.is(kindDir) {
			if err := replaceAttributes(e.upper(name), have, record.Etc.Entries[name]); err != nil {
				return fmt.Errorf("%s: %w", e.upper(name), err)
			}
		}
	}
	record.Last.Unfinished, record.Last.Dirs = false, nil
	return e.store(record)
}

func replaceAttributes(dir string, have, want etcEntry) error {
	for name := range have.Xattrs {
		if err := unix.Lremovexattr(dir, name); err != nil {
			return err
		}
	}
	return setAttributes(dir, want)
}

// load returns nil if the record is missing or damaged, and an error if it is of a newer version.
func (e etcOverlay) load() (*etcRecord, error) {
	data, err := os.ReadFile(filepath.Join(e.data, etcRecordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	record, err := parseEtcRecord(data)
	if err != nil && !errors.Is(err, errNewerRecord) {
		e.warn(fmt.Errorf("every local copy in /etc is kept, since %w", err))
		return nil, nil
	}
	return record, err
}

func (e etcOverlay) store(record *etcRecord) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return e.replace(filepath.Join(e.data, etcRecordFile), data, func(_, _ string) error { return nil })
}

// replace rewrites a file atomically. Unlike renameio it syncs the whole filesystem, because every earlier change must
// reach the disk first, and it reuses one temporary name, so that power cuts leave no litter.
func (e etcOverlay) replace(file string, data []byte, setUp func(old, partial string) error) error {
	partial := filepath.Join(e.data, etcPartial)
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return err
	}
	if err := setUp(file, partial); err != nil {
		return err
	}
	if err := syncAndRename(partial, file, e.sync); err != nil {
		return err
	}
	return e.sync()
}
