package rootdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Chroot is the "/" of a machine that is in use, and takes paths as that machine sees them. Unlike Root, it follows
// the machine's own symlinks, absolute ones too, and each change is atomic and durable.
type Chroot struct {
	dir string
	sys *Syscalls
	// ctx is checked before each change.
	ctx context.Context
	accounts
}

// OpenChroot returns the machine under dir.
func OpenChroot(dir string) *Chroot { return NewChroot(dir, OS()) }

// NewChroot returns the machine under dir, which it changes through sys.
func NewChroot(dir string, sys *Syscalls) *Chroot {
	return &Chroot{dir: filepath.Clean(dir), sys: sys, ctx: context.Background(), accounts: accounts(dir)}
}

// WithContext returns a copy that starts no further change once ctx is done. It can still read.
func (d *Chroot) WithContext(ctx context.Context) *Chroot {
	bound := *d
	bound.ctx = ctx
	return &bound
}

// Resolve follows every symlink in name, and returns the path by which this process can reach it.
func (d *Chroot) Resolve(name string) (string, error) { return securejoin.SecureJoin(d.dir, name) }

// Follow is Resolve, but returns the path as the machine sees it.
func (d *Chroot) Follow(name string) (string, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return "", err
	}
	inside, err := filepath.Rel(d.dir, resolved)
	return path.Join("/", inside), err
}

// locate is Resolve, but does not follow the last element.
func (d *Chroot) locate(name string) (string, error) {
	dir, err := d.Resolve(path.Dir(name))
	return filepath.Join(dir, path.Base(name)), err
}

// Absent reports whether err says that nothing is at a path.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Lstat describes what is at name, or returns nil if nothing is.
func (d *Chroot) Lstat(name string) (fs.FileInfo, error) { return describe(d.locate(name)) }

// Stat is Lstat, but follows a symlink.
func (d *Chroot) Stat(name string) (fs.FileInfo, error) { return describe(d.Resolve(name)) }

func describe(resolved string, err error) (fs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(resolved)
	if Absent(err) {
		return nil, nil
	}
	return info, err
}

// Has reports whether name exists, once symlinks are followed. What cannot be examined counts as absent.
func (d *Chroot) Has(name string) bool {
	info, _ := d.Stat(name)
	return info != nil
}

// SameFile reports whether two paths lead to the same place, through links or a bind mount.
func (d *Chroot) SameFile(a, b string) bool {
	first, _ := d.Resolve(a)
	second, _ := d.Resolve(b)
	x, _ := os.Stat(first)
	y, _ := os.Stat(second)
	return first == second || os.SameFile(x, y)
}

// Filesystem describes the filesystem that holds name, or that would hold it once it is created.
func (d *Chroot) Filesystem(name string) (Filesystem, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return Filesystem{}, err
	}
	for ; ; resolved = filepath.Dir(resolved) {
		found, err := d.sys.Statfs(resolved)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || resolved == "/" {
			return found, fmt.Errorf("examining the filesystem of %s: %w", resolved, err)
		}
	}
}

// Open opens a file for reading.
func (d *Chroot) Open(name string) (*os.File, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return nil, err
	}
	return os.Open(resolved)
}

// maxRead is the size of the largest kernel image that an update may hold.
const maxRead = 512 << 20

// ReadFile returns a file's content.
func (d *Chroot) ReadFile(name string) ([]byte, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return nil, err
	}
	return bytesize.ReadFile(resolved, maxRead)
}

// Text returns a file's content without surrounding space, or "" if it cannot be read, as many under /sys cannot.
func (d *Chroot) Text(name string) string {
	data, _ := d.ReadFile(name)
	return strings.TrimSpace(string(textfile.Decode(data)))
}

// Readlink returns a link's target.
func (d *Chroot) Readlink(name string) (string, error) {
	located, err := d.locate(name)
	if err != nil {
		return "", err
	}
	return os.Readlink(located)
}

// List returns a directory's entries, sorted by name, or none if it does not exist.
func (d *Chroot) List(dir string) ([]fs.DirEntry, error) {
	resolved, err := d.Resolve(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(resolved)
	if Absent(err) {
		return nil, nil
	}
	return entries, err
}

// Hash returns a file's digest and size.
func (d *Chroot) Hash(name string) (store.Blob, error) {
	file, err := d.Open(name)
	if err != nil {
		return store.Blob{}, err
	}
	defer file.Close()
	var hasher store.Hasher
	_, err = io.Copy(&hasher, file)
	return hasher.Blob(), err
}

// Missing lists the directories that MakeDirs would create for dir, outermost first, with symlinks resolved.
func (d *Chroot) Missing(dir string) ([]string, error) {
	dir, err := d.Follow(dir)
	if err != nil {
		return nil, err
	}
	var missing []string
	for ; dir != "/"; dir = path.Dir(dir) {
		if info, err := d.Lstat(dir); info != nil || err != nil {
			return missing, err
		}
		missing = append([]string{dir}, missing...)
	}
	return missing, nil
}

// Owned reports whether a file has the entry's owner and group. It is always true unless this process is root.
func (d *Chroot) Owned(info fs.FileInfo, entry layout.Entry) (bool, error) {
	if os.Geteuid() != 0 {
		return true, nil
	}
	uid, gid, err := d.Owner(entry)
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid) == uid && int(stat.Gid) == gid, err
}

// Beneath reports whether name lies inside the directory dir.
func Beneath(name, dir string) bool { return strings.HasPrefix(name, dir+"/") }

// Within reports whether name is one of dirs, or lies inside one.
func Within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || dir == "/" || Beneath(name, dir) })
}
