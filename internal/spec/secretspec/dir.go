package secretspec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
)

const (
	// MaxSize limits all of a site's secrets together. It is also the most that one Kubernetes Secret holds.
	MaxSize = 1 << 20
	// MaxCount limits the number of secrets.
	MaxCount = 1000
)

// volumeNames are what a filesystem or a file manager puts on a removable drive.
var volumeNames = []string{"lost+found", "System Volume Information", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}

// ReadDir reads the directory of --secrets, which has one file for each name. It follows symlinks and skips hidden
// entries, so that a Kubernetes volume can be read.
func ReadDir(dir string) (Supplied, error) {
	entries, err := list(dir)
	if err != nil {
		return nil, err
	}
	supplied, room := Supplied{}, int64(MaxSize)
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || slices.Contains(volumeNames, name) {
			continue
		}
		if len(supplied) == MaxCount {
			return nil, failure.Input.Errorf("the directory of --secrets has more than %d files; name one that holds only the secrets", MaxCount)
		}
		content, err := readFile(dir, name, room)
		if err != nil {
			return nil, err
		}
		supplied[name], room = content, room-int64(len(content))
	}
	return supplied, nil
}

// list does not repeat dir in its errors, since that may be a secret which was passed by mistake.
func list(dir string) ([]fs.DirEntry, error) {
	const wanted = "--secrets takes a directory with one file for each secret, named as in the profile"
	// Opening a pipe would block, so look first.
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return nil, failure.Input.Errorf("%s, and this is a file; put it in a directory, and pass that", wanted)
	}
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Input.Errorf("%s, and this one cannot be read: %w", wanted, failed.Err)
	}
	return entries, err
}

func readFile(dir, name string, room int64) ([]byte, error) {
	file := filepath.Join(dir, name)
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Input.Errorf("--secrets: %.80q is a link to nothing; correct it or remove it", name)
	case err != nil:
		return nil, failure.Input.Errorf("--secrets: %w", err)
	case info.IsDir():
		return nil, failure.Input.Errorf("--secrets: %.80q is a directory, and each secret is one file; remove it, or pass it to --secrets if it holds this site's secrets", name)
	case !info.Mode().IsRegular():
		return nil, failure.Input.Errorf("--secrets: %.80q is a pipe, socket or device; write the secret to a file, in /dev/shm if it must stay off the disk", name)
	}
	content, err := bytesize.ReadFile(file, room)
	if errors.Is(err, bytesize.ErrTooLarge) {
		return nil, failure.Input.Errorf("--secrets: with %.80q, the secrets come to more than the limit of %s; move what is not secret to the profile's files", name, bytesize.Size(MaxSize))
	} else if err != nil {
		return nil, failure.Input.Errorf("--secrets: %w", err)
	}
	return content, nil
}
