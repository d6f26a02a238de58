package build

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/stamp"
	"github.com/bundler/bundler/pkg/store"
)

// diskState describes the disks, their signatures and the update as they lie in the output directory.
type diskState struct {
	// digest covers the names and stamps of all the files.
	digest store.Digest
	// unsettled is how long to wait until any write is sure to change a stamp.
	unsettled time.Duration
}

func (t target) diskState() (diskState, error) {
	paths, err := t.diskFiles()
	if err != nil {
		return diskState{}, err
	}
	var hasher store.Hasher
	var unsettled time.Duration
	for _, path := range paths {
		stamped, err := stamp.Of(path)
		if err != nil {
			return diskState{}, err
		}
		_, _ = fmt.Fprintf(&hasher, "%q %v\n", filepath.Base(path), stamped)
		unsettled = max(unsettled, stamped.Unsettled())
	}
	return diskState{hasher.Blob().Digest, unsettled}, nil
}

func (t target) diskFiles() (paths []string, err error) {
	for _, arch := range t.profile.Arch {
		for _, format := range t.disks {
			path := t.diskPath(format, arch)
			signatures, err := diskfile.SignatureFiles(path)
			if err != nil {
				return nil, err
			}
			paths = append(append(paths, path), signatures...)
		}
	}
	dir := artifact.KindUpdate.Dir(t.dir)
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
		return err
	})
	return paths, err
}
