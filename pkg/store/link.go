package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Link makes dst a read-only file that holds d, with mode 0444 less the umask. It uses a reflink if the file system has
// them, else a hard link if the stored file has that mode, else a copy. dst's directory must exist, and an existing dst
// is replaced atomically. Link does not sync: a caller that needs dst to survive a power cut must.
func (s *Store) Link(d Digest, dst string) error {
	return s.Linker(filepath.Dir(dst)).Link(d, filepath.Base(dst))
}

// Linker links many blobs into one directory, and finds out only once what that directory allows. It is safe for
// concurrent use.
type Linker struct {
	store *Store
	dir   string

	mu sync.Mutex
	// hardMode is the mode of a new file in dir. It is 0 until a reflink has failed and a hard link has worked.
	hardMode os.FileMode
}

// Linker returns a Linker for dir, which must exist.
func (s *Store) Linker(dir string) *Linker { return &Linker{store: s, dir: dir} }

// Link is Store.Link for the file name in l's directory.
func (l *Linker) Link(d Digest, name string) error {
	dst := filepath.Join(l.dir, name)
	if l.linkAsBefore(d, dst) {
		return nil
	}
	src, err := l.store.Open(d)
	if err != nil {
		return err
	}
	defer src.Close()
	if err := replace(dst, func(temp string) error { return l.tryEachWay(src, temp) }); err != nil {
		return fmt.Errorf("cannot write %s: %w", dst, err)
	}
	return nil
}

func (l *Linker) linkAsBefore(d Digest, dst string) bool {
	l.mu.Lock()
	mode := l.hardMode
	l.mu.Unlock()
	if mode == 0 {
		return false
	}
	info, ok := l.store.stat(d)
	return ok && info.Mode() == mode && os.Link(l.store.blobPath(d), dst) == nil
}

func (l *Linker) tryEachWay(src *os.File, dst string) error {
	// Only a new file shows what the umask, or the directory's default ACL, allows.
	mode, err := newFileMode(dst)
	if err != nil {
		return err
	}
	if reflink(src, dst, mode) == nil {
		return nil
	}
	_ = os.Remove(dst)
	if hardLink(src, dst, mode) == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hardMode = mode
		return nil
	}
	return create(dst, mode, func(f *os.File) error {
		_, err := io.Copy(f, src)
		return err
	})
}

// IsLink reports whether file, as os.Lstat describes it, is a hard link to a blob d that Stat would find.
func (s *Store) IsLink(d Digest, file fs.FileInfo) bool {
	info, ok := s.stat(d)
	return ok && os.SameFile(info, file)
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
