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

// All locks are flock(2) locks, which the kernel releases however the process ends.

var errBusy = errors.New("locked by another process")

// tryLock opens path, creating it if need be, and locks it or returns errBusy. gofrs/flock cannot do this, because the
// holder writes through the locked descriptor and may rename or remove the file.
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

// use blocks Prune until release is called. It also makes sure that s has a lease: a locked file that tells Prune to
// spare whatever has been used since the file was made. In a read-only store it does neither.
func (s *Store) use() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		s.setGuard(syscall.LOCK_SH)
	}
	s.users++
	if s.lease.Load() == nil {
		s.sweepLeases()
		var lease *os.File
		for err := errBusy; errors.Is(err, errBusy); {
			lease, err = tryLock(s.path(leaseDir + "/" + BlobOf([]byte(rand.Text())).Digest.Hex()))
		}
		s.lease.Store(lease)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.users--
		if s.users == 0 {
			s.setGuard(syscall.LOCK_UN)
		}
	}
}

// setGuard locks or unlocks the guard through a file that stays open, which is much cheaper. The caller holds s.mu.
func (s *Store) setGuard(how int) {
	if s.guarding == nil {
		s.guarding, _ = os.OpenFile(s.path(guardFile), os.O_RDWR|os.O_CREATE, 0o666)
	}
	for err := error(syscall.EINTR); s.guarding != nil && errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(s.guarding.Fd()), how)
	}
}

// sweepLeases removes the leases of dead processes, and returns when each other Store's began.
func (s *Store) sweepLeases() (began []time.Time) {
	leases, _ := s.entries(leaseDir)
	for _, lease := range leases {
		path := s.path(leaseDir + "/" + lease.Name())
		if own := s.lease.Load(); own != nil && own.Name() == path {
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
