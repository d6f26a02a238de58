package store

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Link makes dst a read-only file that holds d, with mode 0444 less the umask. It uses a reflink if the file system has
// them, else a hard link if the stored file has that mode, else a copy. dst's directory must exist, and an existing dst
// is replaced atomically. Link does not sync: a caller that needs dst to survive a power cut must.
func (s *Store) Link(d Digest, dst string) error {
	src, err := s.Open(d)
	if err != nil {
		return err
	}
	defer src.Close()
	err = replace(dst, func(temp string) error {
		// Only a new file shows what the umask, or the directory's default ACL, allows.
		mode, err := newFileMode(temp)
		if err != nil {
			return err
		}
		if reflink(src, temp, mode) == nil {
			return nil
		}
		_ = os.Remove(temp)
		if hardLink(src, temp, mode) == nil {
			return nil
		}
		return create(temp, mode, func(f *os.File) error {
			_, err := io.Copy(f, src)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", dst, err)
	}
	return nil
}

// newFileMode returns the mode that a blob gets if it is created at path.
func newFileMode(path string) (mode os.FileMode, err error) {
	err = create(path, blobMode, func(f *os.File) error {
		info, err := f.Stat()
		if err == nil {
			mode = info.Mode()
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return mode, os.Remove(path)
}

// hardLink never changes the mode of src, which other bundles may share.
func hardLink(src *os.File, dst string, mode os.FileMode) error {
	info, err := os.Lstat(src.Name())
	if err != nil || info.Mode() != mode {
		return errors.ErrUnsupported
	}
	return os.Link(src.Name(), dst)
}

func create(path string, mode os.FileMode, fill func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

// makeReadOnly clears f's write bits. It ignores failure, since some file systems have no modes.
func makeReadOnly(f *os.File) {
	if info, err := f.Stat(); err == nil {
		_ = f.Chmod(info.Mode() & blobMode)
	}
}
