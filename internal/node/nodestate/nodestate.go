// Package nodestate holds what hosts and disks share in keeping state: versioned JSON files, their locks, and history.
package nodestate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
)

// File is a JSON document with a "version" key. Readers skip keys that they do not know.
type File struct {
	Path string
	// Version is the newest that this program reads.
	Version int
	// IfNewer and IfDamaged are the remedies that end Read's errors.
	IfNewer, IfDamaged string

	stored []byte
}

// Read decodes the file into document, and then asks complete whether every required part is there.
// If the file does not exist, it leaves document alone and Exists reports false.
func (f *File) Read(disk *rootdir.Chroot, document any, complete func() bool) error {
	data, err := disk.ReadFile(f.Path)
	if rootdir.Absent(err) {
		return nil
	} else if err != nil {
		return NeedsOwner(err)
	}
	var header struct{ Version int }
	if err = json.Unmarshal(data, &header); err == nil && header.Version > f.Version {
		return failure.Input.Errorf("%s has version %d, but this program reads up to %d; %s", f.Path, header.Version, f.Version, f.IfNewer)
	}
	if err == nil {
		err = json.Unmarshal(data, document)
	}
	if err == nil && (header.Version < 1 || !complete()) {
		err = errors.New("a part is missing")
	}
	if err != nil {
		return failure.Verification.Errorf("%s is damaged (%w); %s", f.Path, err, f.IfDamaged)
	}
	f.stored = data
	return nil
}

// Exists reports whether the file has been read or written.
func (f *File) Exists() bool { return f.stored != nil }

// Write replaces the file atomically, unless it already holds document.
func (f *File) Write(disk *rootdir.Chroot, document any) error {
	data, err := json.MarshalIndent(document, "", " ")
	data = append(data, '\n')
	if err != nil || bytes.Equal(data, f.stored) {
		return err
	}
	if err := disk.PutFile(f.Path, 0o600, data); err != nil {
		return err
	}
	f.stored = data
	return nil
}

// TryLock tries to lock an existing directory, which needs no write access. Ask the result whether it is Locked.
func TryLock(disk *rootdir.Chroot, dir string) (*flock.Flock, error) {
	resolved, err := disk.Resolve(dir)
	if err != nil {
		return nil, err
	}
	lock := flock.New(resolved, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLock(); err != nil {
		return nil, NeedsOwner(fmt.Errorf("locking %s: %w", dir, err))
	}
	return lock, nil
}

// NeedsOwner adds the remedy to a permission error, and returns any other unchanged.
func NeedsOwner(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return failure.Input.Errorf("%w; run this as root, or as the owner of the --root directory", err)
	}
	return err
}
