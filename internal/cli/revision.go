package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/lock"
)

// revision is an OLD or NEW argument: a lock, or else an artifact.
type revision struct {
	lock     *lock.Lock
	artifact cmdutil.Artifact
}

type opener func(context.Context, *cmdutil.Console, *cmdutil.NetworkFlags, string) (cmdutil.Artifact, error)

// openRevision tells a lock by its content, whatever the file is called.
func openRevision(ctx context.Context, con *cmdutil.Console, network *cmdutil.NetworkFlags, arg string, open opener) (revision, error) {
	if lock.Is(arg) {
		locked, err := readLock(arg)
		return revision{lock: locked}, err
	}
	artifact, err := open(ctx, con, network, arg)
	switch ext := filepath.Ext(arg); {
	case err == nil:
	case ext == ".lock" && !exists(arg):
		err = failure.Input.Errorf("no such lock: %s; `bundler inspect BUNDLE --lock` prints a bundle's", arg)
	case slices.Contains([]string{".yaml", ".yml"}, ext) && exists(lock.PathFor(arg)):
		err = failure.Input.Errorf("%s is neither a bundle nor a lock; did you mean %s?", arg, lock.PathFor(arg))
	}
	return revision{artifact: artifact}, err
}

// readLock differs from lock.Read in its remedy: this lock cannot be made afresh.
func readLock(path string) (*lock.Lock, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	defer file.Close()
	locked, err := lock.Decode(file)
	if err != nil {
		return nil, failure.Input.Errorf("%s: %w; restore it from version control, or print it again with `bundler inspect BUNDLE --lock`", path, err)
	}
	return locked, nil
}

// base says what a site that has r need not be sent of next. Warn of the result's Unlisted.
func (r revision) base(ctx context.Context, con *cmdutil.Console, next cmdutil.Artifact) (delta.Base, error) {
	if next.IsUpdate() || r.artifact.IsUpdate() {
		return r.baseOfUpdate(ctx, con, next)
	}
	opened, err := next.Bundle()
	if r.lock == nil {
		if old, other := r.artifact.Bundle(); err == nil && other == nil {
			return delta.OfBundle(ctx, old, opened)
		}
		return delta.OfArtifact(ctx, r.artifact.Source, r.artifact.Root)
	}
	if err != nil {
		return delta.Base{}, failure.Input.Errorf("a lock says what a bundle holds, and %s is an image from --format image; name the old image in place of the lock", next.Root.Digest)
	}
	return delta.OfLock(ctx, r.lock, opened)
}

func (r revision) baseOfUpdate(ctx context.Context, con *cmdutil.Console, next cmdutil.Artifact) (delta.Base, error) {
	opened, err := next.Update()
	if err != nil {
		return delta.Base{}, failure.Input.Errorf("that is an update for disks, and what you export is %s; name the old one of those, or export the update, DIR/update", next.Kind())
	}
	old, err := r.artifact.Update()
	if err != nil {
		kind := r.artifact.Kind()
		if r.lock != nil {
			kind = "a lock"
		}
		return delta.Base{}, failure.Input.Errorf("%s does not tell which chunks a disk holds, so an update's delta needs the old update: the old build's DIR/update, its reference in a registry, or any export of it, even a delta", kind)
	}
	if err := warnOfRefusals(ctx, con, old, opened); err != nil {
		return delta.Base{}, err
	}
	return delta.OfUpdate(ctx, old, opened)
}
