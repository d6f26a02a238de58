package store

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// All locks are flock(2) locks, which end with their process however it dies.

var errBusy = errors.New("locked by another process")

// tryLock opens path, creating it if need be, and locks it or returns errBusy.
// The holder may rename or remove the file, which a lock library does not allow for.
func tryLock(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	for {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && stillNamed(f) {
			return f, nil
		}
		_ = f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errBusy
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

// guard returns the lock that keeps a blob from being pruned just as it comes into use.
func (s *Store) guard() *flock.Flock {
	return flock.New(s.path(guardFile), flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666))
}

// use holds off Prune until release, and takes out a lease: a locked file that
// tells Prune to spare whatever has been used since the file was made. A store
// that is read-only goes without either.
func (s *Store) use() (release func()) {
	guard := s.guard()
	_ = guard.RLock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease == nil {
		s.sweepLeases()
		for err := errBusy; errors.Is(err, errBusy); {
			s.lease, err = tryLock(s.path(leaseDir + "/" + BlobOf([]byte(rand.Text())).Digest.Hex()))
		}
	}
	return func() { _ = guard.Unlock() }
}

// sweepLeases removes the leases of stores that are gone, and returns when the
// others, apart from s's own, began. The caller holds s.mu.
func (s *Store) sweepLeases() (began []time.Time) {
	leases, _ := s.entries(leaseDir)
	for _, lease := range leases {
		path := s.path(leaseDir + "/" + lease.Name())
		if s.lease != nil && s.lease.Name() == path {
			continue
		}
		// The lease may be another user's, so it is opened only for reading.
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryRLock(); free {
			_ = os.Remove(path)
			_ = lock.Unlock()
		} else if _, unopened := errors.AsType[*os.PathError](err); !unopened {
			began = append(began, lease.ModTime())
		}
	}
	return began
}
