package initrd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// lostFound must stay, since e2fsck needs it and its blocks. Only its content goes.
const lostFound = "lost+found"

// resetter empties the data partition if `bundler-node reset` has ordered that. It never formats, so it works the same
// inside LUKS. After a power cut at any step, the next boot carries on.
type resetter struct {
	data string
	// sync flushes the filesystem, and trim has the drive discard its free blocks.
	sync, trim func() error
	warn       func(error)
}

func (r resetter) at(name ...string) string {
	return filepath.Join(append([]string{r.data}, name...)...)
}

func (r resetter) ordered() bool { return exists(r.at(bootspec.ResetOrder)) }

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// run must come before anything else uses the data partition.
func (r resetter) run() error {
	if r.ordered() {
		if err := r.setAside(); err != nil {
			return fmt.Errorf("resetting this node: %w", err)
		}
	}
	if exists(r.at(bootspec.ResetDir)) {
		if err := r.discard(); err != nil {
			r.warn(fmt.Errorf("data from before the reset is still in %s, and the next boot tries again to delete it: %w", r.at(bootspec.ResetDir), err))
		}
	}
	return nil
}

// setAside only renames, which is quick, and which a file that cannot be deleted does not stop.
func (r resetter) setAside() error {
	for _, dir := range []string{r.data, r.at(lostFound)} {
		if err := r.moveContent(dir); err != nil {
			return err
		}
	}
	// The order must not go before every move is durable.
	if err := r.sync(); err != nil {
		return err
	}
	if err := os.Rename(r.at(bootspec.ResetOrder), r.at(bootspec.ResetDone)); err != nil {
		return err
	}
	return r.sync()
}

func (r resetter) moveContent(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && exists(dir) {
		return err
	}
	for _, entry := range entries {
		name, aside := filepath.Join(dir, entry.Name()), r.at(bootspec.ResetDir, entry.Name())
		if name == r.at(bootspec.ResetDir) || name == r.at(lostFound) {
			continue
		}
		for exists(aside) {
			aside += "+"
		}
		if err := os.Rename(name, aside); err != nil {
			return err
		}
	}
	return nil
}

// discard removes ResetDir last, since that is what tells the next boot to carry on.
func (r resetter) discard() error {
	if err := emptyDir(r.at(bootspec.ResetDir)); err != nil {
		return err
	}
	if err := r.sync(); err != nil {
		return err
	}
	if err := r.trim(); err != nil {
		r.warn(fmt.Errorf("the drive has not discarded the blocks of the deleted data: %w", err))
	}
	return os.Remove(r.at(bootspec.ResetDir))
}

func emptyDir(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
