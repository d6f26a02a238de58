package oci

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncFilesystem syncs all of the filesystem that holds dir. It refuses those, such as FUSE's, on which syncfs promises
// less than fsync.
func syncFilesystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	var info unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &info); err != nil {
		return err
	}
	switch uint32(info.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return unix.Syncfs(int(file.Fd()))
	}
	return errors.ErrUnsupported
}
