package oci

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bundler/bundler/internal/base/userfile"
)

// A new layout gets the modes that the umask allows. One that replaces another inherits its permissions instead.

// blobAccess returns the permissions for a new blob of the layout in dir: those of its index.json, made read-only.
func blobAccess(dir string) (access userfile.Access, found bool) {
	access, found = userfile.AccessOf(filepath.Join(dir, IndexFile))
	return access.Masked(blobMode), found
}

// shareGroup copies a setgid destination's group to the work directory, so that new files there inherit it.
func (w *Writer) shareGroup() error {
	access, found := userfile.AccessOf(w.dir)
	if !found || access.Mode&fs.ModeSetgid == 0 {
		return nil
	}
	access.Mode = fs.ModeSetgid | 0o700
	return access.Apply(w.work.Dir)
}

// newBlobAccess is blobAccess for the destination, or else what the umask allows.
func (w *Writer) newBlobAccess() userfile.Access {
	access, found := blobAccess(w.dir)
	if !found {
		return w.umasked.Masked(blobMode)
	}
	return access
}

// inheritAccess gives everything in the work directory the permissions of what it replaces.
func (w *Writer) inheritAccess() error {
	usual, replacing := blobAccess(w.dir)
	if !replacing {
		return nil
	}
	blobs, err := os.ReadDir(filepath.Join(w.work.Dir, blobsDir))
	if err != nil {
		return err
	}
	for _, blob := range blobs {
		name := filepath.Join(blobsDir, blob.Name())
		access, found := userfile.AccessOf(filepath.Join(w.dir, name))
		if !found {
			access = usual
		}
		err := w.setAccess(filepath.Join(w.work.Dir, name), access)
		if err != nil {
			return err
		}
	}
	for _, name := range []string{IndexFile, MarkerFile, blobsDir, filepath.Dir(blobsDir)} {
		err := userfile.Inherit(filepath.Join(w.work.Dir, name), filepath.Join(w.dir, name))
		if err != nil {
			return err
		}
	}
	return nil
}

// setAccess first copies a blob that has other links, since the cache and other bundles must keep their modes.
func (w *Writer) setAccess(path string, access userfile.Access) error {
	current, _ := userfile.AccessOf(path)
	if current.Equivalent(access) {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
		err = w.work.writeFile(path, blobMode, file)
	}
	if err != nil {
		return err
	}
	return access.Apply(path)
}

// openWork gives the work directory, which was private so far, the destination's permissions.
func (w *Writer) openWork() error {
	access, found := userfile.AccessOf(w.dir)
	if !found {
		access = w.umasked
	}
	return access.Apply(w.work.Dir)
}
