package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// A note is written in an instant, so a temporary file of this age was left by a process that died.
const tempLifetime = time.Hour

// Info describes a stored blob.
type Info struct {
	Blob
	Name     string    `json:"name,omitempty"` // what it was fetched as; empty after Put
	LastUsed time.Time `json:"lastUsed"`
}

// Pruned counts what Prune removed. Bytes includes partial writes.
type Pruned struct {
	Blobs int
	Bytes int64
}

// List returns the blobs in order of digest. It does not verify them, and does not count as a use.
func (s *Store) List() ([]Info, error) {
	files, err := s.entries(blobDir)
	infos := make([]Info, len(files))
	for i, file := range files {
		d := Digest(digestPrefix + file.Name())
		infos[i] = Info{Blob: Blob{Digest: d, Size: file.Size()}, Name: s.record(d).Name, LastUsed: file.ModTime()}
		if r, err := os.Stat(s.path(recordNote(d))); err == nil {
			infos[i].LastUsed = r.ModTime()
		}
	}
	return infos, err
}

// Check hashes every blob, and drops and returns those that are damaged.
func (s *Store) Check(ctx context.Context) (damaged []Digest, err error) {
	files, err := s.entries(blobDir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		d := Digest(digestPrefix + file.Name())
		f, err := os.Open(s.blobPath(d))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return damaged, err
		}
		_, err = rehash(ctx, f, d)
		_ = f.Close()
		if ctx.Err() != nil {
			return damaged, ctx.Err()
		}
		if err != nil {
			damaged = append(damaged, d)
		}
	}
	return damaged, nil
}

// Prune removes the blobs and partial writes that were last used before unusedSince, and any bookkeeping that is no
// longer needed. It spares what is being written, and whatever another open Store may have used.
func (s *Store) Prune(unusedSince time.Time) (Pruned, error) {
	guard := s.guard()
	if err := guard.Lock(); err != nil {
		return Pruned{}, s.writeError(err)
	}
	defer guard.Close()
	s.recent.Clear()
	leases := s.sweepLeases()
	unusedSince = slices.MinFunc(append(leases, unusedSince), time.Time.Compare)

	var pruned Pruned
	blobs, err := s.List()
	if err != nil {
		return pruned, err
	}
	for _, blob := range blobs {
		if !blob.LastUsed.Before(unusedSince) {
			continue
		}
		if err := os.Remove(s.blobPath(blob.Digest)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return pruned, s.writeError(err)
		}
		pruned.Blobs++
		pruned.Bytes += blob.Size
	}
	freed, err := s.prunePartials(unusedSince)
	pruned.Bytes += freed
	s.pruneNotes()
	return pruned, err
}

func (s *Store) prunePartials(unusedSince time.Time) (freed int64, err error) {
	files, err := s.entries(partialDir)
	for _, file := range files {
		if !file.ModTime().Before(unusedSince) {
			continue
		}
		name := partialDir + "/" + file.Name()
		if f, err := tryLock(s.path(name)); err == nil {
			// An empty Partial removes its files when closed.
			_ = (&Partial{store: s, file: f, note: name + checkpointSuffix}).Close()
			freed += file.Size()
		}
	}
	return freed, err
}

// pruneNotes ignores failures, since a note that stays does no harm.
func (s *Store) pruneNotes() {
	missing := func(d Digest) bool {
		_, err := os.Stat(s.blobPath(d))
		return err != nil
	}
	records, _ := s.entries(recordDir)
	for _, r := range records {
		if d := Digest(digestPrefix + r.Name()); missing(d) {
			_ = os.Remove(s.path(recordNote(d)))
		}
	}
	tags, _ := s.entries(tagDir)
	for _, file := range tags {
		var t tag
		if name := tagDir + "/" + file.Name(); !s.readNote(name, &t) || missing(t.Digest) {
			_ = os.Remove(s.path(name))
		}
	}
	for _, dir := range []string{".", recordDir, tagDir, partialDir} {
		temps, _ := s.files(dir, func(name string) bool { return strings.HasPrefix(name, tempPrefix) })
		for _, temp := range temps {
			if time.Since(temp.ModTime()) > tempLifetime {
				_ = os.Remove(s.path(dir + "/" + temp.Name()))
			}
		}
	}
}

// entries lists the files in dir that are named by a digest. The store did not make any others, and leaves them alone.
func (s *Store) entries(dir string) ([]fs.FileInfo, error) {
	return s.files(dir, func(name string) bool {
		_, err := ParseDigest(digestPrefix + name)
		return err == nil
	})
}

func (s *Store) files(dir string, match func(name string) bool) ([]fs.FileInfo, error) {
	all, err := os.ReadDir(s.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []fs.FileInfo
	for _, entry := range all {
		if info, err := entry.Info(); err == nil && match(entry.Name()) {
			files = append(files, info)
		}
	}
	return files, nil
}
