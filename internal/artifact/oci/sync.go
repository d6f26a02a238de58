package oci

import (
	"path/filepath"

	"github.com/bundler/bundler/internal/base/userfile"
)

// manyFiles is the number above which waiting for the drive once for each file costs more than also waiting for what
// other programs have written.
const manyFiles = 256

// syncAll syncs files that are in one directory.
func syncAll(paths []string) error {
	if len(paths) > manyFiles && syncFilesystem(filepath.Dir(paths[0])) == nil {
		return nil
	}
	for _, path := range paths {
		if err := userfile.Sync(path); err != nil {
			return err
		}
	}
	return nil
}
