//go:build linux

package initrd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// updateStamp tells systemd that accounts and caches are up to date if it is no older than /usr.
// Every root has the same times, so only its absence makes ConditionNeedsUpdate hold.
const updateStamp = ".updated"

// renew gives the writable folders the subfolders that another root brings. It copies no files:
// one that is missing may be a key that somebody took away.
func renew(root, data string, writable []string, sync func() error) error {
	errs := []error{
		os.RemoveAll(filepath.Join(data, etcUpper, updateStamp)),
		os.RemoveAll(filepath.Join(keptAt(data, "/var"), updateStamp)),
	}
	for _, dir := range writable {
		errs = append(errs, addFolders(filepath.Join(root, dir), keptAt(data, dir), filepath.Join(data, seedingDir), sync))
	}
	return errors.Join(errs...)
}

func addFolders(from, to, partial string, sync func() error) error {
	have, err := os.Lstat(to)
	if errors.Is(err, fs.ErrNotExist) {
		err = addFolder(from, to, partial, sync)
	} else if err == nil && !have.IsDir() {
		return nil // A link in a user's home could lead anywhere.
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, addFolders(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), partial, sync))
		}
	}
	return err
}

// addFolder names the folder only when it has its owner and mode.
func addFolder(from, to, partial string, sync func() error) error {
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	if err := copyAttributes(from, partial); err != nil {
		return err
	}
	return syncAndRename(partial, to, sync)
}
