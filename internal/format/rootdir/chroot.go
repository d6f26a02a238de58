package rootdir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Chroot is the "/" of a machine that is in use. Unlike Root, it follows the
// machine's own links, absolute ones too, as a chroot would; and each change is
// atomic and durable. It takes paths as the machine sees them, and one writer at a time.
type Chroot struct {
	// Before, if set, runs ahead of each change, and can fail it.
	Before func(step string) error
	// Unsynced gives up durability, for tests that replay thousands of changes.
	Unsynced bool

	dir string
	accounts
}

// OpenChroot returns the machine under dir.
func OpenChroot(dir string) *Chroot { return &Chroot{dir: filepath.Clean(dir), accounts: accounts(dir)} }

// Resolve follows every link in name, and returns a path of this process's.
func (d *Chroot) Resolve(name string) (string, error) { return securejoin.SecureJoin(d.dir, name) }

// Follow is Resolve, with the result as the machine sees it.
func (d *Chroot) Follow(name string) (string, error) {
	resolved, err := d.Resolve(name)
	if err != nil {
		return "", err
	}
	inside, err := filepath.Rel(d.dir, resolved)
	return path.Join("/", inside), err
}

// locate is Resolve for all but the last element.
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

// Stat is Lstat for where a link leads.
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

// Readlink returns a link's target.
func (d *Chroot) Readlink(name string) (string, error) {
	located, err := d.locate(name)
	if err != nil {
		return "", err
	}
	return os.Readlink(located)
}

// List returns what a folder holds, in order. One that is absent holds nothing.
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

// Hash reads a file to identify its content.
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

// Missing lists the folders that MakeDirs would make for dir, outermost first, with links followed.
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

// Owned reports whether a file has the entry's owner and group. Since only root can set them, for others it does.
func (d *Chroot) Owned(info fs.FileInfo, entry layout.Entry) (bool, error) {
	if os.Geteuid() != 0 {
		return true, nil
	}
	uid, gid, err := d.Owner(entry)
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid) == uid && int(stat.Gid) == gid, err
}

// Beneath reports whether name lies inside the folder dir.
func Beneath(name, dir string) bool { return strings.HasPrefix(name, dir+"/") }
