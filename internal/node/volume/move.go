package volume

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

// beneath returns the data partition's directory that a volume at dir hides, or "" if there is none.
func (n *node) beneath(dir string) string {
	if own := initrd.OnDataPartition(n.mounts, dir); own != "" && n.disk.Has(own) {
		return own
	}
	return ""
}

// hidden measures what a volume at dir would hide, apart from directories. files counts, and size is in bytes on disk.
func (n *node) hidden(dir string) (files int, size int64, err error) {
	if n.beneath(dir) == "" {
		return 0, 0, nil
	}
	start, err := n.disk.Resolve(n.beneath(dir))
	if err != nil {
		return 0, 0, err
	}
	seen := map[uint64]bool{}
	err = filepath.WalkDir(start, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if rootdir.Absent(err) {
			return nil // a running program has just removed it
		}
		if err != nil || entry.IsDir() {
			return err
		}
		files++
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && !seen[stat.Ino] {
			size += stat.Blocks * 512
			if stat.Nlink > 1 {
				seen[stat.Ino] = true
			}
		}
		return nil
	})
	return files, size, err
}

// checkNothingHidden is for a volume that has data of its own, with which the data partition's cannot be merged.
func (n *node) checkNothingHidden(dir string) error {
	files, _, err := n.hidden(dir)
	if err == nil && files > 0 {
		err = fmt.Errorf("it would hide files that the data partition has there; move them out of %s", n.beneath(dir))
	}
	return err
}

// checkRoom leaves a tenth of the drive, and the size of an empty filesystem's journal, for the filesystem itself.
func (n *node) checkRoom(dir string, d drive.Drive) error {
	_, size, err := n.hidden(dir)
	if room := d.Size - d.Size/10 - bootspec.MinVolumeSize/4; err == nil && size > room {
		err = fmt.Errorf("the directory holds %s, which must move to the volume, and %s has room for %s; use a larger drive, or delete some",
			bytesize.Size(size), d.Device, bytesize.Size(room))
	}
	return err
}

// copyIn makes a new volume's data directory, as a durable copy of the directory that it will hide.
func (n *node) copyIn(ctx context.Context, dir string) error {
	files, size, err := n.hidden(dir)
	if err != nil {
		return err
	}
	if files > 0 {
		n.Stepf("Moving %s from the data partition to the volume at %s", bytesize.Size(size), dir)
	}
	if n.beneath(dir) == "" {
		return n.disk.MakeDirs(dataDir(dir))
	}
	// cp keeps owners, holes, hard links, devices and extended attributes, all of which containerd and Longhorn use.
	if err := n.Host.Do(ctx, "cp", "-a", "--", filepath.Join(n.Host.Root, n.beneath(dir)), filepath.Join(n.Host.Root, dataDir(dir))); err != nil {
		return err
	}
	if files == 0 && dir == etcdParent {
		// RKE2 would have made it private.
		if err := n.disk.Put(layout.Entry{Path: dataDir(dir), Type: layout.Dir, Mode: 0o700}, nil); err != nil {
			return err
		}
	}
	return n.kernel.sync(top(dir))
}

// dropCopied empties the directory beneath a volume, if the volume has been given its content.
func (n *node) dropCopied(dir string) error {
	owned := n.record.Owned[dir]
	if !owned.Copied || n.mounts.WritableAround(dir) == "" {
		return nil
	}
	if old := n.beneath(dir); old != "" {
		if err := n.empty(old); err != nil {
			return err
		}
	}
	owned.Copied = false
	return n.own(dir, owned)
}

// empty durably removes everything in a directory.
func (n *node) empty(dir string) error {
	resolved, err := n.disk.Resolve(dir)
	if err != nil {
		return err
	}
	entries, err := n.disk.List(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(resolved, entry.Name())); err != nil {
			return err
		}
	}
	return n.kernel.sync(dir)
}
