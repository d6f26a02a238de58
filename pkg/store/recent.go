package store

import (
	"io/fs"
	"os"
	"syscall"
)

// RecordUsesOnce is for a Store that serves one job, such as a build, which asks for each blob several times. Reading
// and touching a blob's record costs far more than looking at its file, so s then does that only on the first use.
// Later uses compare the file with the stamp that was trusted then. Call it before s is used.
func (s *Store) RecordUsesOnce() { s.once = true }

func (s *Store) noteUse(d Digest, trusted stamp) {
	if s.once {
		s.recent.Store(d, trusted)
	}
}

// usedRecently returns the stamp of a blob that has been used under the Store's present lease.
func (s *Store) usedRecently(d Digest) (trusted stamp, ok bool) {
	value, ok := s.recent.Load(d)
	trusted, _ = value.(stamp)
	return trusted, ok
}

// stat is open for a caller that does not need the content.
func (s *Store) stat(d Digest) (fs.FileInfo, bool) {
	if _, err := ParseDigest(string(d)); err != nil {
		return nil, false
	}
	info, trusted := s.look(d)
	if info == nil || trusted {
		return info, trusted
	}
	f, _, err := s.open(d)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	info, err = f.Stat()
	return info, err == nil
}

// look describes d's file, or returns nil if there is none. trusted is false if the file must be opened to tell.
func (s *Store) look(d Digest) (info fs.FileInfo, trusted bool) {
	known, recent := s.usedRecently(d)
	if !recent {
		defer s.use()()
	}
	info, err := os.Lstat(s.blobPath(d))
	switch {
	case err != nil:
		return nil, false
	case recent:
		return info, stampOf(info) == known
	case !isReadable(info) || !s.record(d).vouchesFor(info):
		return info, false
	}
	s.touch(d)
	s.noteUse(d, stampOf(info))
	return info, true
}

var thisUser = os.Geteuid()

// isReadable goes by the mode alone, and errs towards false. Another user's blob in a shared cache may be private.
func isReadable(info fs.FileInfo) bool {
	if int(info.Sys().(*syscall.Stat_t).Uid) == thisUser {
		return info.Mode()&0o400 != 0
	}
	return info.Mode()&blobMode == blobMode
}
