package delta

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/lock"
)

// Revision is one version of a cluster, as the user names it to diff or to export --since: a lock, or else an artifact.
type Revision struct {
	Lock     *lock.Lock
	Artifact artifact.Artifact
}

// OpenRevision opens arg. A lock is told by its content, whatever the file is called. like is the artifact that it
// will be compared with, if there is one; see Artifact.OpenLike.
func OpenRevision(ctx context.Context, arg string, like artifact.Artifact, connect artifact.Connect) (Revision, error) {
	if lock.Is(arg) {
		locked, err := readLock(arg)
		return Revision{Lock: locked}, err
	}
	opened, err := like.OpenLike(ctx, arg, connect)
	switch ext := filepath.Ext(arg); {
	case err == nil:
	case ext == ".lock" && !userfile.Exists(arg):
		err = failure.Input.Errorf("no such lock: %s; `bundler inspect BUNDLE --lock` prints a bundle's", arg)
	case (ext == ".yaml" || ext == ".yml") && userfile.Exists(lock.PathFor(arg)):
		err = failure.Input.Errorf("%s is neither a bundle nor a lock; did you mean %s?", arg, lock.PathFor(arg))
	}
	return Revision{Artifact: opened}, err
}

// readLock is lock.Read with another remedy, since the lock of a bundle that has shipped cannot be made afresh.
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

// BaseOf says which blobs of next a site already has if it has r. warnf is told why disks may refuse an update.
func (r Revision) BaseOf(ctx context.Context, next artifact.Artifact, warnf func(string, ...any)) (Base, error) {
	if next.Kind == artifact.KindUpdate || r.Artifact.Kind == artifact.KindUpdate {
		return r.baseOfUpdate(ctx, next, warnf)
	}
	opened, err := next.Bundle()
	if r.Lock == nil {
		if old, other := r.Artifact.Bundle(); err == nil && other == nil {
			return OfBundle(ctx, old, opened)
		}
		return OfArtifact(ctx, r.Artifact.Source, r.Artifact.Root)
	}
	if err != nil {
		return Base{}, failure.Input.Errorf("a lock says what a bundle holds, and %s is an image from --format image; name the old image in place of the lock", next.Root.Digest)
	}
	return OfLock(ctx, r.Lock, opened)
}

func (r Revision) baseOfUpdate(ctx context.Context, next artifact.Artifact, warnf func(string, ...any)) (Base, error) {
	opened, err := next.Update()
	if err != nil {
		return Base{}, failure.Input.Errorf("that is an update for disks, and what you export is %s; name the old one of those, or export the update, DIR/update", next.Kind)
	}
	old, err := r.Artifact.Update()
	if err != nil {
		return Base{}, failure.Input.Errorf("%s does not tell which chunks a disk holds, so an update's delta needs the old update: the old build's DIR/update, its reference in a registry, or any export of it, even a delta", cmp.Or(r.Artifact.Kind, "a lock"))
	}
	objections, err := objectionsTo(ctx, opened, old)
	if err != nil {
		return Base{}, err
	}
	for _, objection := range objections {
		warnf("nodes that run the old update may refuse this one: %s", objection)
	}
	return OfUpdate(ctx, old, opened)
}

// objectionsTo lists the reasons for which nodes that run old may refuse next.
func objectionsTo(ctx context.Context, next, old *update.Update) (objections []string, _ error) {
	signatures, err := oci.Signers(ctx, next.Source, next.Root)
	if err != nil {
		return nil, err
	}
	running, err := old.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	for _, before := range running {
		if !slices.Contains(next.Arches(), before.Arch) {
			objections = append(objections, "it has nothing for "+string(before.Arch)+"; add that to the profile's arch")
			continue
		}
		after, err := next.Platform(ctx, before.Arch)
		if err != nil {
			return nil, err
		}
		objections = append(objections, before.Objections(&after.Config, signatures)...)
	}
	slices.Sort(objections)
	return slices.Compact(objections), nil
}
