// Package stamp tells, without reading a file, that it has not been written to or replaced.
package stamp

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/pkg/store"
)

// Stamp is the state of a file. Its times are in nanoseconds. No program can set Changed, the inode's ctime.
type Stamp struct {
	Device                  string
	Inode                   uint64
	Size, Modified, Changed int64
}

// Of returns the stamp of the file that path leads to.
func Of(path string) (Stamp, error) {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	return Stamp{fmt.Sprint(s.Dev), s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano()}, err
}

// Unsettled returns for how much longer a write could leave the stamp as it is, since a filesystem's clock moves in
// ticks. It is never longer than a tick, even if that clock is ahead of this machine's.
func (s Stamp) Unsettled() time.Duration {
	last, tick := time.Unix(0, s.Changed), 20*time.Millisecond
	if last.Nanosecond() == 0 {
		tick += 2 * time.Second // as on FAT
	}
	return max(0, min(tick, time.Until(last.Add(tick))))
}

func (s Stamp) tag() string { return fmt.Sprint("content of the file ", s) }

// Recall returns the content that Hash found in the file, if its stamp is still the same.
func Recall(cache *store.Store, path string) (blob store.Blob, ok bool) {
	now, err := Of(path)
	if err != nil {
		return blob, false
	}
	return derived.Load[store.Blob](cache, now.tag())
}

// Hash calls hash, which reads the file at path, and notes the result for Recall. It takes no note of a file that
// changes meanwhile or has only just changed.
func Hash(cache *store.Store, path string, hash func() (store.Blob, error)) (store.Blob, error) {
	before, err := Of(path)
	settled := err == nil && before.Unsettled() == 0
	blob, err := hash()
	if err != nil || !settled {
		return blob, err
	}
	if after, err := Of(path); err == nil && after == before {
		_ = derived.Save(cache, before.tag(), blob) // without the note, the file is hashed again
	}
	return blob, nil
}
