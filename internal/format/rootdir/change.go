package rootdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/layout"
)

// TempName is an entry's name until it is complete. RKE2, systemd and dnf all ignore such a name. It is fixed so that
// it can be found after a crash, which means that a directory may have only one writer at a time.
const TempName = ".bundler.tmp"

// Put creates or replaces an entry and its missing parents. Only a file reads content, and a directory is not emptied.
func (d *Chroot) Put(entry layout.Entry, content io.Reader) error {
	switch entry.Type {
	case layout.Dir:
		return d.putDir(entry)
	case layout.Symlink:
		return d.replace(entry.Path, func(temp string) error {
			if err := d.sys.Symlink(entry.Link, temp); err != nil {
				return err
			}
			return d.setOwnerAndMode(temp, entry)
		})
	}
	return d.replace(entry.Path, func(temp string) error {
		file, err := d.sys.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err = stream.Fill(file, content); err == nil {
			err = d.setOwnerAndMode(temp, entry)
		}
		if err == nil {
			err = d.sys.Sync(file)
		}
		return errors.Join(err, file.Close())
	})
}

// PutFile is Put for a file whose content is in memory.
func (d *Chroot) PutFile(name string, mode layout.Mode, data []byte) error {
	return d.Put(layout.Entry{Path: name, Type: layout.File, Mode: mode}, bytes.NewReader(data))
}

// Write creates or replaces the file that name leads to. Unlike Put, it uses a unique temporary name, so it is safe
// beside other writers, but nothing cleans up after a crash.
func (d *Chroot) Write(name string, mode fs.FileMode, fill func(io.Writer) error) error {
	resolved, err := d.Resolve(name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(resolved)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, "."+filepath.Base(resolved))
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name()) //nolint:errcheck // it is gone once it has been renamed
	if err := errors.Join(fill(temp), temp.Chmod(mode), d.sys.Sync(temp), temp.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	if err := d.sys.Rename(temp.Name(), resolved); err != nil {
		return err
	}
	return d.syncDir(dir)
}

func (d *Chroot) putDir(entry layout.Entry) (err error) {
	if entry.Path, err = d.Follow(entry.Path); err != nil {
		return err
	}
	info, err := d.Lstat(entry.Path)
	if err != nil {
		return err
	}
	if info == nil || !info.IsDir() {
		if made, err := d.makeDir(entry); made || err != nil {
			return err
		}
	}
	if err := d.ctx.Err(); err != nil {
		return err
	}
	resolved := filepath.Join(d.dir, entry.Path)
	if err := d.setOwnerAndMode(resolved, entry); err != nil {
		return err
	}
	return d.syncDir(resolved)
}

// makeDir reports false if another program, such as systemd-tmpfiles or the kubelet, creates the directory first.
func (d *Chroot) makeDir(entry layout.Entry) (made bool, err error) {
	err = d.replace(entry.Path, func(temp string) error {
		if err := d.sys.Mkdir(temp, 0o700); err != nil {
			return err
		}
		return d.setOwnerAndMode(temp, entry)
	})
	if errors.Is(err, fs.ErrExist) {
		if info, _ := d.Lstat(entry.Path); info != nil && info.IsDir() {
			return false, nil
		}
	}
	return err == nil, err
}

// MakeDirs creates dir and its missing parents, with mode 0755.
func (d *Chroot) MakeDirs(dir string) error {
	missing, err := d.Missing(dir)
	for _, name := range missing {
		if err == nil {
			_, err = d.makeDir(layout.Entry{Path: name, Type: layout.Dir, Mode: 0o755})
		}
	}
	return err
}

// Copy copies a file or symlink with its mode and owner. Of a directory, it copies only the mode and owner.
func (d *Chroot) Copy(from, to string) error {
	info, err := d.Lstat(from)
	if err != nil || info == nil {
		return errors.Join(err, &fs.PathError{Op: "copy", Path: from, Err: fs.ErrNotExist})
	}
	stat := info.Sys().(*syscall.Stat_t)
	entry := layout.Entry{
		Path: to, Mode: layout.ModeOf(info.Mode()), Size: info.Size(),
		Owner: strconv.Itoa(int(stat.Uid)), Group: strconv.Itoa(int(stat.Gid)),
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		entry.Type = layout.Dir
		return d.Put(entry, nil)
	case fs.ModeSymlink:
		entry.Type = layout.Symlink
		if entry.Link, err = d.Readlink(from); err != nil {
			return err
		}
		return d.Put(entry, nil)
	case 0:
		file, err := d.Open(from)
		if err != nil {
			return err
		}
		defer file.Close()
		entry.Type = layout.File
		return d.Put(entry, file)
	}
	return fmt.Errorf("%s is a device, socket or pipe, which cannot be copied; move it away", from)
}

// Link makes to a hard link of from, or a copy if the filesystems do not allow that.
func (d *Chroot) Link(from, to string) error {
	source, err := d.locate(from)
	if err != nil {
		return err
	}
	err = d.replace(to, func(temp string) error { return d.sys.Link(source, temp) })
	if failed := (*os.LinkError)(nil); errors.As(err, &failed) && failed.Op == "link" {
		return d.Copy(from, to)
	}
	if err != nil {
		return err
	}
	// If to was already a link to the same file, rename has done nothing and left the temporary name.
	return d.Remove(path.Join(path.Dir(to), TempName))
}

// Rename moves an entry within its directory.
func (d *Chroot) Rename(from, base string) error {
	source, err := d.locate(from)
	if err == nil {
		err = d.ctx.Err()
	}
	if err == nil {
		err = d.sys.Rename(source, filepath.Join(filepath.Dir(source), base))
	}
	if err != nil {
		return err
	}
	return d.syncDir(filepath.Dir(source))
}

// Remove removes a file, a symlink or an empty directory. A directory that is not empty stays, without an error.
func (d *Chroot) Remove(name string) error {
	info, err := d.Lstat(name)
	if info == nil {
		return err
	}
	if info.IsDir() {
		if held, err := d.List(name); len(held) > 0 || err != nil {
			return err
		}
	}
	located, err := d.locate(name)
	if err == nil {
		err = d.ctx.Err()
	}
	if err == nil {
		err = d.sys.Remove(located)
	}
	if err != nil {
		return err
	}
	return d.syncDir(filepath.Dir(located))
}

// replace calls create to make an entry under TempName, and then renames it.
func (d *Chroot) replace(name string, create func(temp string) error) (err error) {
	tempName := path.Join(path.Dir(name), TempName)
	defer func() {
		if err != nil {
			// If this fails too, the next write in the directory removes it.
			_ = d.Remove(tempName)
			err = fmt.Errorf("writing %s: %w", name, err)
		}
	}()
	if err := d.MakeDirs(path.Dir(name)); err != nil {
		return err
	}
	if err := d.Remove(tempName); err != nil {
		return err
	}
	temp, err := d.locate(tempName)
	if err != nil {
		return err
	}
	if err := d.ctx.Err(); err != nil {
		return err
	}
	if err := create(temp); err != nil {
		return err
	}
	return d.Rename(tempName, path.Base(name))
}

func (d *Chroot) setOwnerAndMode(resolved string, entry layout.Entry) error {
	if err := d.chown(os.Lchown, resolved, entry); err != nil || entry.Type == layout.Symlink {
		return err
	}
	return d.sys.Chmod(resolved, entry.Mode.FileMode())
}

func (d *Chroot) syncDir(resolved string) error {
	dir, err := os.Open(resolved)
	if err != nil {
		return err
	}
	defer dir.Close()
	return d.sys.Sync(dir)
}
