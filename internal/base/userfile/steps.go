package userfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// TempPrefix starts the name of every temporary file and directory that bundler writes.
const TempPrefix = ".bundler-tmp-"

// maxCopied is enough for any index.json, signature or file of Plans.
const maxCopied = 16 << 20

// Step moves a finished file into place. If it changed anything it returns an undo function, even with an error. Only
// the last of several steps may omit that.
type Step func() (undo func() error, err error)

// Together runs steps in order. If one fails, all are undone.
func Together(steps ...Step) error {
	var undos []func() error
	for _, step := range steps {
		undo, err := step()
		if undo != nil {
			undos = append(undos, undo)
		}
		if err != nil {
			return errors.Join(err, undoAll(undos))
		}
	}
	return nil
}

func undoAll(undos []func() error) error {
	var failures error
	for _, undo := range slices.Backward(undos) {
		failures = errors.Join(failures, undo())
	}
	if failures != nil {
		return fmt.Errorf("the earlier output could not all be put back: %w; run the command again before you use any of it", failures)
	}
	return nil
}

// Move renames from to a name that does not exist yet.
func Move(from, to string) Step {
	return func() (func() error, error) {
		err := rename(from, to)
		if Exists(from) {
			return nil, err
		}
		return func() error { return rename(to, from) }, err
	}
}

// Replace renames staged over path and preserves its access. The old file is kept next to staged for the undo, so the
// caller must remove that directory afterwards.
func Replace(staged, path string) Step {
	return func() (func() error, error) {
		if !Exists(path) {
			return Move(staged, path)()
		}
		if err := Inherit(staged, path); err != nil {
			return nil, err
		}
		old := staged + ".replaced"
		if err := keepAs(path, old); err != nil {
			return nil, err
		}
		return func() error { return rename(old, path) }, rename(staged, path)
	}
}

// keepAs hard-links path as old, so that path exists throughout. FAT has no hard links, so there a small file is copied
// and a large one is renamed.
func keepAs(path, old string) error {
	if os.Link(path, old) == nil {
		return nil
	}
	data, err := bytesize.ReadFile(path, maxCopied)
	if err != nil {
		return os.Rename(path, old)
	}
	return cmp.Or(Write(old, data), Inherit(old, path))
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}

// Write atomically replaces the file at path, following symbolic links, and preserves its access.
func Write(path string, data []byte) error {
	path, err := Resolve(path)
	if err != nil {
		return err
	}
	staged := filepath.Join(filepath.Dir(path), TempPrefix+rand.Text())
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(staged) }()
	err = Inherit(staged, path)
	if err == nil {
		_, err = file.Write(data)
	}
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(staged, path)
}
