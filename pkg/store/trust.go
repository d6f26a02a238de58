package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bundler/bundler/internal/base/stream"
)

// tick is longer than the coarsest file clock, FAT's two seconds.
const tick = 3 * time.Second

// record is the note on one blob. Its own mtime says when the blob was last used.
type record struct {
	Name  string `json:"name,omitempty"`
	Stamp stamp  `json:"stamp"`
	// Boot limits the stamp to one run of the machine. Commit does not sync, as
	// that would tie a download to the disk's speed, so a power cut could lose
	// content whose stamp survives. It is empty once the blob has been synced.
	Boot string `json:"boot,omitempty"`
}

// thisBoot falls back on a name that holds for this process alone.
var thisBoot = sync.OnceValue(func() string { return cmp.Or(bootID(), rand.Text()) })

// stamp is how a file looked when its content was known to be right. It leaves
// out ctime, which every hard link into a bundle changes.
type stamp struct {
	Size    int64  `json:"size"`
	ModTime int64  `json:"mtime"`
	Inode   uint64 `json:"inode"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino}
}

// settle stamps f, after moving a recent mtime into the past, where no later
// write can put it again. It returns the zero stamp, which matches no file, if it cannot.
func settle(f *os.File) stamp {
	info, err := f.Stat()
	if err == nil && time.Since(info.ModTime()) < tick {
		if err = os.Chtimes(f.Name(), time.Time{}, time.Now().Add(-tick)); err == nil {
			info, err = f.Stat()
		}
	}
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

func recordNote(d Digest) string { return recordDir + "/" + d.Hex() }

func (s *Store) record(d Digest) record {
	var r record
	s.readNote(recordNote(d), &r)
	return r
}

// setRecord may fail unnoticed: a blob with no record is hashed on its next use.
func (s *Store) setRecord(d Digest, r record) {
	_ = s.writeNote(recordNote(d), r)
	s.touch(d)
}

func (s *Store) touch(d Digest) { _ = os.Chtimes(s.path(recordNote(d)), time.Time{}, time.Now()) }

// trust returns an error unless f holds d.
func (s *Store) trust(f *os.File, d Digest) (Blob, error) {
	info, err := f.Stat()
	if err != nil {
		return Blob{}, err
	}
	r := s.record(d)
	if r.Stamp == stampOf(info) && (r.Boot == "" || r.Boot == thisBoot()) {
		return Blob{Digest: d, Size: info.Size()}, nil
	}
	// Taken before hashing, so that a write during it spoils the stamp.
	r.Stamp = settle(f)
	s.setRecord(d, record{Name: r.Name}) // marks the use for Prune meanwhile
	blob, err := rehash(context.Background(), f, d)
	if err != nil {
		return Blob{}, err
	}
	r.Boot = ""
	if f.Sync() != nil {
		r.Boot = thisBoot()
	}
	s.setRecord(d, r)
	return blob, nil
}

// rehash removes f unless it holds d.
func rehash(ctx context.Context, f *os.File, d Digest) (Blob, error) {
	var h Hasher
	err := hashFile(ctx, &h, f, math.MaxInt64)
	if ctx.Err() != nil {
		return Blob{}, ctx.Err()
	}
	if err == nil && h.Blob().Digest != d {
		err = &MismatchError{Want: Blob{Digest: d}, Got: h.Blob()}
	}
	if err != nil {
		removeOpened(f)
		return Blob{}, err
	}
	return h.Blob(), nil
}

// hashFile feeds h up to n bytes from the start of f. It leaves f's offset alone.
func hashFile(ctx context.Context, h *Hasher, f *os.File, n int64) error {
	_, err := io.CopyBuffer(h, stream.Section(ctx, f, n), make([]byte, bufferSize))
	return err
}

// stillNamed reports whether f's name still leads to f.
func stillNamed(f *os.File) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(opened, named)
}

// removeOpened spares a good copy that another process has put in f's place.
func removeOpened(f *os.File) {
	if stillNamed(f) {
		_ = os.Remove(f.Name())
	}
}
