package flash

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/failure"
)

// Kind says what a target is.
type Kind int

// The kinds of target.
const (
	NewFile Kind = iota
	ExistingFile
	Device
)

// Target is a drive or a file to flash. Nothing is written to it before Flash.
type Target struct {
	Path string
	Kind Kind
	Size int64
	// Name, Model and SectorSize are set only for a device. Name is the kernel's, such as /dev/sda.
	Name, Model string
	SectorSize  int

	file *os.File
}

// Open locks a block device or a file for flashing. It refuses one that is in use, or that is a file in keep.
func Open(path string, keep ...string) (*Target, error) { return system("/").open(path, keep) }

func (s system) open(path string, keep []string) (*Target, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.planFile(path)
	case err != nil:
		return nil, failure.Input.Mark(err)
	case info.Mode().Type() == fs.ModeDevice:
		return s.openDevice(path, info, keep)
	case info.IsDir():
		return nil, failure.Input.Errorf("%s is a directory; name a disk, or a file to write", path)
	case !info.Mode().IsRegular():
		return nil, failure.Input.Errorf("%s is neither a block device nor a file; %s", path, listHint)
	case s.underDev(path):
		return nil, failure.Input.Errorf("%s is a plain file, perhaps left by a mistyped command, and not a disk; %s", path, listHint)
	}
	if kept := sameAs(info, keep); kept != "" {
		return nil, failure.Input.Errorf("the target %s is the same file as %s, which would be lost; name another", path, kept)
	}
	if loop := s.loopOver(func(backing string) bool { return sameAs(info, []string{backing}) != "" }); loop != "" {
		return nil, failure.Input.Errorf("%s is in use: it backs the loop device %s; run `losetup -d %s`", path, loop, loop)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, failure.Input.Errorf("%w; name a file that you may write", err)
	}
	if err := lockFile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Target{Path: path, Kind: ExistingFile, Size: info.Size(), file: file}, nil
}

// lockFile takes a lock that conflicts with QEMU's lock on its disks. A filesystem without locks is not an error.
func lockFile(file *os.File) error {
	err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return failure.Input.Errorf("%s is in use: another program has locked it; stop the virtual machine or the flash that uses it", file.Name())
	}
	return nil
}

func (s system) planFile(path string) (*Target, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, failure.Input.Errorf("%s is a broken symbolic link; attach the disk, or name another target", path)
	}
	if s.underDev(path) {
		return nil, failure.Input.Errorf("there is no device %s; %s", path, listHint)
	}
	dir, name := filepath.Split(path)
	if name == "" {
		return nil, failure.Input.Errorf("the target %q names no file; name a disk, or a file to write", path)
	}
	if err := unix.Access(dir+".", unix.W_OK); err != nil {
		return nil, failure.Input.Errorf("cannot make %s: %w; name a directory that exists and that you may write in", path, err)
	}
	return &Target{Path: path, Kind: NewFile}, nil
}

func (s system) underDev(path string) bool {
	path, _ = filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(filepath.Dir(path))
	dev := s.path("dev") + "/"
	return strings.HasPrefix(path, dev) || strings.HasPrefix(resolved+"/", dev)
}

func sameAs(info fs.FileInfo, paths []string) string {
	for _, path := range paths {
		if other, err := os.Stat(path); err == nil && os.SameFile(info, other) {
			return path
		}
	}
	return ""
}

func (s system) openDevice(path string, info fs.FileInfo, keep []string) (*Target, error) {
	number, err := deviceNumber(path, info)
	if err != nil {
		return nil, err
	}
	d, err := s.freeDisk(path, number)
	if err != nil {
		return nil, err
	}
	if backing, err := os.Stat(d.backing); err == nil && sameAs(backing, keep) != "" {
		return nil, failure.Input.Errorf("%s is a loop device over %s, which would be lost; name another target", path, d.backing)
	}
	// While it is open with O_EXCL, nothing can mount or assemble the disk or a partition.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_EXCL, 0)
	switch {
	case errors.Is(err, unix.EBUSY):
		return nil, failure.Input.Errorf("%s is in use, perhaps by a container, a ZFS or btrfs pool, or another flash; if this is the right disk, stop what uses it", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, failure.Input.Errorf("you may not write to %s; run the command with sudo, and name the public key with --key", path)
	case err != nil:
		return nil, failure.Input.Errorf("%w; check that the disk is attached and not write-protected", err)
	}
	opened, err := file.Stat()
	size, seekErr := file.Seek(0, io.SeekEnd)
	if err != nil || seekErr != nil || !os.SameFile(info, opened) || size != d.size {
		return nil, errors.Join(failure.Input.Errorf("%s changed while it was being opened; try again", path), file.Close())
	}
	// The lock keeps udev from probing the disk. If udev holds it right now, O_EXCL is protection enough.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return &Target{Path: path, Kind: Device, Size: d.size, Name: d.name, Model: d.model, SectorSize: d.sectorSize, file: file}, nil
}

// Check returns an error if img does not fit the target, or would not boot from it.
func (t *Target) Check(img *Image) error {
	switch {
	case t.Kind != Device:
		return nil
	case img.Table == nil && (t.SectorSize != img.SectorSize || t.Size < img.Size):
		return failure.Input.Errorf("%s has %s in sectors of %d bytes, and the installer needs %s in sectors of %d; use another stick",
			t.Path, exactly(t.Size), t.SectorSize, exactly(img.Size), img.SectorSize)
	case t.SectorSize != img.SectorSize:
		return failure.Input.Errorf("%s has %d-byte sectors, and the image was built for %d, so no firmware would find its partitions; build with os.sectorSize: %d",
			t.Path, t.SectorSize, img.SectorSize, t.SectorSize)
	case t.Size < img.Size:
		return failure.Input.Errorf("%s is too small: it has %s, and the image needs %s; use a larger disk, or build with a smaller os.size",
			t.Path, exactly(t.Size), exactly(img.Size))
	}
	return nil
}

// Flash replaces the target's content with img, as Write does. If that fails, a file that it created is removed.
func (t *Target) Flash(ctx context.Context, img *Image, progress Progress) (int64, error) {
	if err := errors.Join(t.Check(img), ctx.Err()); err != nil {
		return 0, err
	}
	if err := t.claimFile(len(img.secrets) > 0); err != nil {
		return 0, err
	}
	disk := Disk{Medium: medium{t.file}, Size: max(t.Size, img.Size), Blank: t.Kind != Device}
	var written int64
	err := t.blankFile(disk.Size)
	if err == nil {
		written, err = Write(ctx, disk, img, progress)
	}
	switch {
	case err == nil:
		return written, nil
	case t.Kind == NewFile:
		return 0, errors.Join(fmt.Errorf("%s was not made: %w", t.Path, err), os.Remove(t.Path))
	}
	return 0, fmt.Errorf("%s is unfinished, and must be flashed again: %w", t.Path, err)
}

// claimFile creates a new target file. If the image holds a secret, it makes the file private before any write.
func (t *Target) claimFile(secret bool) (err error) {
	mode := fs.FileMode(0o666)
	if secret {
		mode = 0o600
	}
	switch {
	case t.Kind == NewFile:
		if t.file, err = os.OpenFile(t.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return failure.Input.Mark(err)
		}
		return lockFile(t.file)
	case t.Kind == ExistingFile && secret:
		if err := t.file.Chmod(mode); err != nil {
			return failure.Input.Errorf("%w; a file that holds a token must be private, so name a new file", err)
		}
	}
	return nil
}

// blankFile erases a file by truncating it, which leaves it sparse.
func (t *Target) blankFile(size int64) error {
	if t.Kind == Device {
		return nil
	}
	return writeError(errors.Join(bypassCache(t.file), t.file.Truncate(0), t.file.Truncate(size)))
}

// Reread has the kernel read a device's partition table again.
func (t *Target) Reread() error {
	if t.Kind != Device {
		return nil
	}
	return rereadTable(t.file)
}

// Close releases the target.
func (t *Target) Close() error {
	if t.file == nil {
		return nil
	}
	return t.file.Close()
}

type medium struct{ *os.File }
