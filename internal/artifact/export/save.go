package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

// FAT32 is the size of the largest file that FAT32 holds.
const FAT32 = 4<<30 - 1

// Target returns the file that an export to path would write, and fails if that must not be replaced.
func Target(path string, guard userfile.Guard) (string, error) {
	path, err := userfile.Resolve(path)
	if err == nil {
		err = guard.CheckFile(path, Objection)
	}
	return path, failure.Input.Mark(err)
}

// Save writes the tar to path. If partSize is not 0, it writes parts beside path and their list to path, and returns
// their names. An earlier export at path stays complete until the final rename, and its parts are removed after it.
func (p *Plan) Save(ctx context.Context, path string, partSize int64, guard userfile.Guard, progress oci.Progress) ([]string, error) {
	path, err := Target(path, guard)
	if err != nil {
		return nil, err
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	parts := &partList{size: p.Size, partSize: partSize}
	switch {
	case partSize == 0:
	case parts.count() > maxParts:
		return nil, failure.Input.Errorf("%s in parts of %s makes %d parts, and the limit is %d; give --split a larger size, such as 4G", bytesize.Size(p.Size), bytesize.Size(partSize), parts.count(), maxParts)
	case strings.ContainsAny(name, "\\\r\n"):
		return nil, failure.Input.Errorf("%q cannot be in a list of parts; choose a name with no backslash or line break", name)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, failure.Input.Mark(err)
	}
	scratch, err := oci.NewScratch(dir)
	if err != nil {
		return nil, failure.Input.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer scratch.Close()

	fill := func(w io.Writer) error { return p.Stream(ctx, w, progress) }
	if partSize != 0 {
		fill = func(list io.Writer) error {
			cutter := &cutter{dir: scratch.Dir, stem: name, list: parts}
			if err := cmp.Or(p.Stream(ctx, cutter, progress), cutter.finish()); err != nil {
				return err
			}
			_, err := list.Write(parts.encode())
			return err
		}
	}
	file, err := os.Create(filepath.Join(scratch.Dir, name))
	if err == nil {
		err = cmp.Or(fill(stream.Direct(file)), file.Sync(), file.Close())
	}
	if err == nil {
		err = publish(ctx, scratch, path, parts.names(), guard)
	}
	return parts.names(), p.advise(path, err)
}

func (p *Plan) advise(path string, err error) error {
	switch {
	case failure.NoSpace(err):
		return fmt.Errorf("no space is left for %s, which needs %s; an earlier export of that name is kept until the new one is whole, so remove it or free some space", path, bytesize.Size(p.Size))
	case errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%s, of %s, is too large for its filesystem; --split 4G makes parts that fit FAT32", path, bytesize.Size(p.Size))
	}
	return err
}

// publish moves the finished files into place. A part's name holds its checksum, so it overwrites no different part.
func publish(ctx context.Context, scratch *oci.Scratch, path string, parts []string, guard userfile.Guard) error {
	dir, name := filepath.Dir(path), filepath.Base(path)
	// Without the lock, another export to this name could remove our parts as stale.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	// Writing may have taken long enough for something else to appear at path.
	if err := guard.CheckFile(path, Objection); err != nil {
		return err
	}
	replaced := listedParts(path)
	if access, replacing := narrowestAccess(path); replacing {
		for _, file := range append([]string{name}, parts...) {
			if err := access.Apply(filepath.Join(scratch.Dir, file)); err != nil {
				return err
			}
		}
	}
	// The parts must be durable before the list that names them appears.
	if err := scratch.Publish(parts...); err != nil {
		return err
	}
	if err := scratch.Publish(name); err != nil {
		return err
	}
	return cmp.Or(removeStaleParts(path, replaced, guard.Inputs), userfile.Sync(dir))
}

// cutter writes a stream as parts, and adds each to list.
type cutter struct {
	dir, stem string
	list      *partList
	file      *os.File
	out       io.Writer
	hasher    store.Hasher
	left      int64
}

func (c *cutter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if c.file == nil {
			if c.file, err = os.Create(filepath.Join(c.dir, c.stem+".part")); err != nil {
				break
			}
			c.out, c.hasher, c.left = stream.Direct(c.file), store.Hasher{}, c.list.partSize
		}
		var n int
		n, err = io.MultiWriter(&c.hasher, c.out).Write(p[written : written+int(min(int64(len(p)-written), c.left))])
		written += n
		c.left -= int64(n)
		if c.left == 0 && err == nil {
			err = c.finish()
		}
	}
	return written, err
}

func (c *cutter) finish() error {
	file := c.file
	if file == nil {
		return nil
	}
	c.file = nil
	name := c.list.add(c.stem, c.hasher.Blob().Digest)
	return cmp.Or(file.Sync(), file.Close(), os.Rename(file.Name(), filepath.Join(c.dir, name)))
}
