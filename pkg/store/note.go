package store

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// A note is a small bookkeeping file: a line of JSON, then a line with the digest of the note's name and that JSON. The
// name is included so that one note cannot pass for another. Notes are not synced, as losing one costs only time.

const (
	maxNoteSize   = 64 << 10
	usualNoteSize = 512
	tempPrefix    = ".bundler-tmp-"
)

func seal(name string, body []byte) []byte {
	sum := BlobOf([]byte(name + "\n" + string(body)))
	return []byte(string(body) + "\n" + string(sum.Digest) + "\n")
}

func unseal(name string, data []byte) (body []byte, ok bool) {
	body, _, _ = bytes.Cut(data, []byte("\n"))
	return body, bytes.Equal(data, seal(name, body))
}

func (s *Store) readNote(name string, into any) bool {
	data, err := readSmall(s.path(name))
	body, ok := unseal(name, data)
	return err == nil && ok && json.Unmarshal(body, into) == nil
}

// readSmall reads a note with three system calls, where an os.File makes ten. A build reads one for each blob.
func readSmall(path string) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		data := make([]byte, usualNoteSize)
		n, err := syscall.Read(fd, data)
		_ = syscall.Close(fd)
		// A read that stops early fails the note's checksum.
		if err == nil && n < len(data) {
			return data[:n], nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return bytesize.ReadFile(path, maxNoteSize)
}

func (s *Store) writeNote(name string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	path := s.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return replace(path, func(temp string) error { return os.WriteFile(temp, seal(name, body), 0o666) })
}

// replace calls create to make a temporary file beside path, and renames it to path. renameio does not serve here: it
// always syncs, and it creates the file itself, so the file could not be a hard link.
func replace(path string, create func(temp string) error) error {
	temp := filepath.Join(filepath.Dir(path), tempPrefix+rand.Text())
	// This is needed after success too, since renaming one hard link over another to the same file leaves both.
	defer func() { _ = syscall.Unlink(temp) }()
	if err := create(temp); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
