// Package store keeps verified blobs by digest, in a directory that several processes can share.
//
// Only the blobs matter. Every other file is bookkeeping with its own checksum, and counts as absent if damaged.
package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
)

const (
	formatVersion = 1

	formatFile = "format"
	guardFile  = "guard"
	blobDir    = "blobs/sha256"
	recordDir  = "records"
	tagDir     = "tags"
	partialDir = "partial"
	leaseDir   = "leases"

	blobMode   = 0o444
	bufferSize = 256 << 10
)

// Store is a directory of blobs. It is safe for concurrent use.
type Store struct {
	dir string

	// mu is held while waiting for the guard, so Prune, which holds the guard, must not take it.
	mu    sync.Mutex
	lease atomic.Pointer[os.File]
	// written holds the digests of the blobs that this Store hashed as it wrote them.
	written sync.Map
	// recent maps the digests of the blobs that have been used to their stamps, if once is set.
	once   bool
	recent sync.Map
	// users counts the calls of use that have not been released. They share one lock on guarding.
	users    int
	guarding *os.File
	// followers maps a digest to the Follower that waits for its write to begin.
	followers sync.Map
}

type format struct {
	Version int `json:"version"`
}

// Open opens the store in dir, and creates it if dir is absent or empty. It refuses any other directory. A store that
// cannot be written to can still be read.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir}
	// List before reading the note, since another process may be creating the store and writes the note first.
	entries, err := os.ReadDir(s.path("."))
	var f format
	known := s.readNote(formatFile, &f)
	if f.Version > formatVersion {
		return nil, failure.Input.Errorf("the cache in %s has format %d, and this release reads up to %d; upgrade bundler or choose another cache directory",
			dir, f.Version, formatVersion)
	}
	if err := s.checkDirectory(entries, known); err != nil {
		return nil, err
	}
	if known || err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(s.path(blobDir), 0o777)
	}
	if err != nil {
		return nil, failure.Input.Errorf("cannot use %s as the cache: %w; choose another cache directory", dir, err)
	}
	if !known {
		_ = s.writeNote(formatFile, format{formatVersion})
	}
	return s, nil
}

// Close lets other processes prune the blobs that s has used, as does the end of the process.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent.Clear()
	if s.guarding != nil && s.users == 0 {
		_ = s.guarding.Close()
		s.guarding = nil
	}
	lease := s.lease.Swap(nil)
	if lease == nil {
		return nil
	}
	_ = os.Remove(lease.Name())
	return lease.Close()
}

// Stat reports whether the store holds d, and counts as a use of it. A blob is trusted while its size, mtime and inode
// are unchanged. Otherwise, and once after the machine restarts, it is hashed again, and dropped if it is damaged.
func (s *Store) Stat(d Digest) (Blob, bool) {
	info, ok := s.stat(d)
	if !ok {
		return Blob{}, false
	}
	return Blob{Digest: d, Size: info.Size()}, true
}

// Open opens a blob that Stat would find. Otherwise the error matches fs.ErrNotExist.
func (s *Store) Open(d Digest) (*os.File, error) {
	f, _, err := s.open(d)
	return f, err
}

// OpenVerified is Open for a caller that derives new content from the blob, in which damage would go unnoticed. It
// hashes any blob that s did not write itself, and drops one that is damaged.
func (s *Store) OpenVerified(ctx context.Context, d Digest) (*os.File, error) {
	f, _, err := s.open(d)
	if _, wrote := s.written.Load(d); err != nil || wrote {
		return f, err
	}
	if _, err := rehash(ctx, f, d); err != nil {
		_ = f.Close()
		return nil, cmp.Or(ctx.Err(), dropped(err))
	}
	return f, nil
}

func dropped(cause error) error {
	return fmt.Errorf("the cache's copy was damaged and has been dropped; run the command again: %w", cause)
}

// Read returns a blob of at most limit bytes. It always hashes, and drops a blob that is damaged.
func (s *Store) Read(d Digest, limit int64) ([]byte, error) {
	f, blob, err := s.open(d)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if blob.Size > limit {
		return nil, failure.Input.Errorf("%s has %d bytes, more than the limit of %d", d, blob.Size, limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, blob.Size+bytes.MinRead))
	if _, err := data.ReadFrom(Verify(f, blob)); err != nil {
		removeOpened(f)
		return nil, dropped(err)
	}
	return data.Bytes(), nil
}

// Put stores everything that r holds.
func (s *Store) Put(r io.Reader) (Blob, error) {
	p, err := s.Resume(context.Background(), "", rand.Text(), nil)
	if err != nil {
		return Blob{}, err
	}
	defer p.Close()
	if _, err := io.Copy(p, r); err != nil {
		return Blob{}, err
	}
	return p.Commit("")
}

type tag struct {
	Digest Digest `json:"digest"`
}

// SetTag remembers the blob d under name, which may be any text.
func (s *Store) SetTag(name string, d Digest) error {
	if _, err := ParseDigest(string(d)); err != nil {
		return err
	}
	return s.writeError(s.writeNote(tagNote(name), tag{d}))
}

// Tag returns the blob that was last tagged name, if the store still holds it.
func (s *Store) Tag(name string) (Digest, bool) {
	var t tag
	if !s.readNote(tagNote(name), &t) {
		return "", false
	}
	blob, ok := s.Stat(t.Digest)
	return blob.Digest, ok
}

func tagNote(name string) string { return tagDir + "/" + BlobOf([]byte(name)).Digest.Hex() }

func (s *Store) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

func (s *Store) blobPath(d Digest) string { return s.path(blobDir + "/" + d.Hex()) }

func (s *Store) open(d Digest) (*os.File, Blob, error) {
	if _, err := ParseDigest(string(d)); err != nil {
		return nil, Blob{}, err
	}
	f, err := s.openUnchecked(d)
	if err == nil {
		var blob Blob
		if blob, err = s.trust(f, d); err == nil {
			return f, blob, nil
		}
		_ = f.Close()
	}
	return nil, Blob{}, fmt.Errorf("%s is not in the cache %s: %w", d, s.dir, fs.ErrNotExist)
}

func (s *Store) openUnchecked(d Digest) (*os.File, error) {
	if _, recent := s.usedRecently(d); !recent {
		defer s.use()()
		s.touch(d)
	}
	// The flag means nothing for a regular file, and spares the calls with which Go would set and clear it.
	return os.OpenFile(s.blobPath(d), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (s *Store) writeError(err error) error {
	switch {
	case err == nil:
		return nil
	case failure.NoSpace(err):
		return fmt.Errorf("the disk that holds the cache %s is full: %w; free some space or choose another cache directory", s.dir, err)
	}
	return fmt.Errorf("cannot write to the cache %s: %w", s.dir, err)
}
