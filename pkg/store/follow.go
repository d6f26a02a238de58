package store

import (
	"errors"
	"io"
	"os"
	"sync"
)

var errNotFollowed = errors.New("the blob was not written in one pass")

// Follower reads a blob while it is being written, and never holds up the writer. What it reads is unverified until
// Verified reports true.
type Follower struct {
	store  *Store
	digest Digest
	offset int64

	mu      sync.Mutex
	changed sync.Cond
	file    *os.File
	// size counts the bytes that the writer has stored and hashed.
	size int64
	// end is nil while more may come, and io.EOF once the blob is committed.
	end error
}

// Follow returns a Follower of the next write of d through s. Call End once that write is over or will not happen, and
// then Close.
func (s *Store) Follow(d Digest) *Follower {
	f := &Follower{store: s, digest: d}
	f.changed.L = &f.mu
	if d != "" {
		s.followers.Store(d, f)
	}
	return f
}

// Read waits for the writer. It fails if the write starts over or is abandoned.
func (f *Follower) Read(p []byte) (int, error) {
	file, size, end := f.await()
	if end != nil && (f.offset == size || !errors.Is(end, io.EOF)) {
		return 0, end
	}
	n, err := file.ReadAt(p[:min(int64(len(p)), size-f.offset)], f.offset)
	f.offset += int64(n)
	if err != nil {
		f.update(func() { f.end = errNotFollowed })
		return n, errNotFollowed
	}
	return n, nil
}

func (f *Follower) await() (file *os.File, size int64, end error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.end == nil && f.size == f.offset {
		f.changed.Wait()
	}
	return f.file, f.size, f.end
}

// Verified reports whether the blob has been committed with the very bytes that Read returns.
func (f *Follower) Verified() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Is(f.end, io.EOF)
}

// End makes Read fail, unless the blob has been committed.
func (f *Follower) End() {
	f.store.followers.CompareAndDelete(f.digest, f)
	f.finish(errNotFollowed)
}

// Close calls End, and releases the file.
func (f *Follower) Close() error {
	f.End()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// follow gives p's file to the Follower of its blob, if there is one. p must hold the lock on the file.
func (p *Partial) follow() {
	found, ok := p.store.followers.LoadAndDelete(p.want)
	if !ok {
		return
	}
	f := found.(*Follower)
	f.update(func() {
		if f.end != nil {
			return
		}
		if file, err := os.Open(p.file.Name()); err == nil {
			f.file, f.size, p.follower = file, p.Size(), f
		}
	})
}

// The methods below do nothing on a nil Follower.

func (f *Follower) advance(size int64) { f.update(func() { f.size = size }) }

func (f *Follower) finish(end error) {
	f.update(func() {
		if f.end == nil {
			f.end = end
		}
	})
}

func (f *Follower) update(change func()) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Broadcast()
}
