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
	// Boot, if set, limits the stamp to that boot of the machine. Commit does not sync, which would slow downloads, so
	// a power cut could lose content whose stamp survives. Boot is empty once the blob has been synced.
	Boot string `json:"boot,omitempty"`
}

func (r record) vouchesFor(info fs.FileInfo) bool {
	return r.Stamp == stampOf(info) && (r.Boot == "" || r.Boot == thisBoot())
}

// thisBoot identifies the current boot. If the system has no boot ID, it is a random one, valid for this process only.
var thisBoot = sync.OnceValue(func() string { return cmp.Or(bootID(), rand.Text()) })

// stamp is how a file looked when its content was verified. It omits ctime, which each hard link into a bundle changes.
type stamp struct {
	Size    int64  `json:"size"`
	ModTime int64  `json:"mtime"`
	Inode   uint64 `json:"inode"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino}
}

// settle returns f's stamp. It first moves a recent mtime into the past, so that a write in the same clock tick still
// changes it. If it cannot, it returns the zero stamp, which matches no file.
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

// setRecord ignores failure, since a blob with no record is simply hashed on its next use.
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
	if known, recent := s.usedRecently(d); recent && known == stampOf(info) {
		return Blob{Digest: d, Size: info.Size()}, nil
	}
	r := s.record(d)
	if r.vouchesFor(info) {
		s.noteUse(d, r.Stamp)
		return Blob{Digest: d, Size: info.Size()}, nil
	}
	// Take the stamp before hashing, so that a write during the hashing invalidates it.
	r.Stamp = settle(f)
	s.setRecord(d, record{Name: r.Name}) // so that Prune sees the blob as in use while it is hashed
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

// removeOpened removes f, but not a good copy that another process has since put in its place.
func removeOpened(f *os.File) {
	if stillNamed(f) {
		_ = os.Remove(f.Name())
	}
}
