package store

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Link makes dst a read-only file that holds d and that everyone can read: a
// reflink where the file system has them, else a hard link, else a copy. It
// replaces an existing dst atomically. dst's folder must exist. Link does not
// sync: a caller that needs dst to outlast a power cut does that itself.
func (s *Store) Link(d Digest, dst string) error {
	src, err := s.Open(d)
	if err != nil {
		return err
	}
	defer src.Close()
	err = replace(dst, func(temp string) error {
		if reflink(src, temp) == nil {
			return nil
		}
		_ = os.Remove(temp)
		if hardLink(src, temp) == nil {
			return nil
		}
		return create(temp, func(f *os.File) error {
			_, err := io.Copy(f, src)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", dst, err)
	}
	return nil
}

func hardLink(src *os.File, dst string) error {
	// A cache that was copied has the modes of its copier's umask.
	info, err := os.Lstat(src.Name())
	if err != nil || !info.Mode().IsRegular() {
		return errors.ErrUnsupported
	}
	if info.Mode() != blobMode {
		if err := src.Chmod(blobMode); err != nil {
			return err
		}
	}
	return os.Link(src.Name(), dst)
}

func create(path string, fill func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, blobMode)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		_ = f.Chmod(blobMode) // a USB stick's file system may have no modes
	}
	return errors.Join(err, f.Close())
}
