package rootdir

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Syscalls are the calls with which a Chroot changes a filesystem, and asks how it is mounted.
type Syscalls struct {
	OpenFile              func(name string, flag int, perm fs.FileMode) (*os.File, error)
	Mkdir, Chmod          func(name string, mode fs.FileMode) error
	Symlink, Link, Rename func(from, to string) error
	Remove                func(name string) error
	WriteAt               func(file *os.File, p []byte, offset int64) (int, error)
	Sync                  func(file *os.File) error
	Statfs                func(name string) (Filesystem, error)
}

// OS returns the operating system's own calls.
func OS() *Syscalls {
	return &Syscalls{
		OpenFile: os.OpenFile, Mkdir: os.Mkdir, Chmod: os.Chmod, Symlink: os.Symlink, Link: os.Link, Rename: os.Rename,
		Remove: os.Remove, WriteAt: (*os.File).WriteAt, Sync: (*os.File).Sync, Statfs: statfs,
	}
}

// Filesystem describes a mounted filesystem.
type Filesystem struct {
	Device           uint64
	Free             int64
	ReadOnly, NoExec bool
}

func statfs(path string) (Filesystem, error) {
	var file unix.Stat_t
	var mount unix.Statfs_t
	if err := errors.Join(unix.Stat(path, &file), unix.Statfs(path, &mount)); err != nil {
		return Filesystem{}, err
	}
	//nolint:unconvert // the fields' types differ between systems
	return Filesystem{
		Device:   uint64(file.Dev),
		Free:     int64(mount.Bavail) * int64(mount.Bsize),
		ReadOnly: mount.Flags&flagReadOnly != 0,
		NoExec:   mount.Flags&flagNoExec != 0,
	}, nil
}

// Device is an open block device of a Chroot's machine, which is changed in place.
type Device struct {
	*os.File
	root *Chroot
}

// OpenDevice opens a device, with the flags of os.OpenFile.
func (d *Chroot) OpenDevice(name string, flag int) (Device, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return Device{}, err
	}
	file, err := os.OpenFile(resolved, flag, 0)
	return Device{file, d}, err
}

// WriteAt fails once the Chroot's context is done.
func (d Device) WriteAt(p []byte, offset int64) (int, error) {
	if err := d.root.ctx.Err(); err != nil {
		return 0, err
	}
	return d.root.sys.WriteAt(d.File, p, offset)
}

// Sync flushes what has been written to the drive.
func (d Device) Sync() error { return d.root.sys.Sync(d.File) }
