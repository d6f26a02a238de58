package initrd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// seed copies the root's directory dir to the data partition, unless a copy is already there.
func seed(root, data, dir string, sync func() error) error {
	kept := writableCopy(data, dir)
	if _, err := os.Lstat(kept); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	partial := filepath.Join(data, seedingDir)
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(filepath.Dir(kept), 0o755)); err != nil {
		return err
	}
	if err := copyTree(filepath.Join(root, dir), partial, map[uint64]string{}); err != nil {
		return err
	}
	return syncAndRename(partial, kept, sync)
}

// syncAndRename flushes the filesystem first, so that a power cut never leaves an incomplete file under the final name.
func syncAndRename(partial, final string, sync func() error) error {
	if err := sync(); err != nil {
		return err
	}
	return os.Rename(partial, final)
}

// copyTree works like `cp -a`. linked maps each hard-linked inode to its first copy.
func copyTree(from, to string, linked map[uint64]string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(from, &stat); err != nil {
		return &fs.PathError{Op: "lstat", Path: from, Err: err}
	}
	kind := stat.Mode & unix.S_IFMT
	if kind != unix.S_IFDIR && stat.Nlink > 1 {
		if first, ok := linked[stat.Ino]; ok {
			return os.Link(first, to)
		}
		linked[stat.Ino] = to
	}
	var err error
	switch kind {
	case unix.S_IFDIR:
		err = copyDir(from, to, linked)
	case unix.S_IFREG:
		err = copyFile(from, to)
	case unix.S_IFLNK:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = os.Symlink(target, to)
		}
	default:
		err = os.NewSyscallError("mknod "+to, unix.Mknod(to, stat.Mode, int(stat.Rdev)))
	}
	if err != nil {
		return err
	}
	if err := copyAttributes(from, to); err != nil {
		return fmt.Errorf("giving %s its owner, mode and attributes: %w", to, err)
	}
	return nil
}

func copyDir(from, to string, linked map[uint64]string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := copyTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), linked); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}

// copyAttributes copies the owner, mode and extended attributes, and also the time, since the clock may not be set yet.
func copyAttributes(from, to string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(from, &stat); err != nil {
		return err
	}
	xattrs, err := readXattrs(from)
	if err != nil {
		return err
	}
	if err := setAttributes(to, etcEntry{Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Xattrs: xattrs}); err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, to, []unix.Timespec{stat.Mtim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

// setAttributes sets the owner first, because chown clears the setuid bit and file capabilities.
func setAttributes(file string, want etcEntry) error {
	if err := unix.Fchownat(unix.AT_FDCWD, file, int(want.UID), int(want.GID), unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	for name, value := range want.Xattrs {
		if err := unix.Lsetxattr(file, name, value, 0); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if want.is(unix.S_IFLNK) {
		return nil
	}
	return unix.Chmod(file, want.Mode&0o7777)
}

func readXattrs(file string) (map[string][]byte, error) {
	size, err := unix.Llistxattr(file, nil)
	if errors.Is(err, unix.ENOTSUP) || err == nil && size == 0 {
		return nil, nil
	}
	// Linux allows 64 KiB, for the list of names and for a value.
	buffer := make([]byte, 64<<10)
	if size, err = unix.Llistxattr(file, buffer); err != nil {
		return nil, err
	}
	xattrs := map[string][]byte{}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		n, err := unix.Lgetxattr(file, name, buffer)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		xattrs[name] = bytes.Clone(buffer[:n])
	}
	return xattrs, nil
}

// updateStamp is the file that systemd compares with /usr's time for ConditionNeedsUpdate. Every root has the same
// times, so the condition holds only if the file is removed.
const updateStamp = ".updated"

// renew adds a new root's subdirectories to the writable directories. It copies no files, because a missing one may be
// a key that somebody removed on purpose.
func renew(root, data string, writable []string, sync func() error) error {
	errs := []error{
		os.RemoveAll(filepath.Join(data, etcUpper, updateStamp)),
		os.RemoveAll(filepath.Join(writableCopy(data, "/var"), updateStamp)),
	}
	for _, dir := range writable {
		errs = append(errs, addMissingDirs(filepath.Join(root, dir), writableCopy(data, dir), filepath.Join(data, seedingDir), sync))
	}
	return errors.Join(errs...)
}

func addMissingDirs(from, to, partial string, sync func() error) error {
	have, err := os.Lstat(to)
	if errors.Is(err, fs.ErrNotExist) {
		err = addDir(from, to, partial, sync)
	} else if err == nil && !have.IsDir() {
		return nil // A link in a user's home could lead anywhere.
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, addMissingDirs(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), partial, sync))
		}
	}
	return err
}

// addDir uses a temporary name, so that the directory never appears without its owner and mode.
func addDir(from, to, partial string, sync func() error) error {
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	if err := copyAttributes(from, partial); err != nil {
		return err
	}
	return syncAndRename(partial, to, sync)
}
