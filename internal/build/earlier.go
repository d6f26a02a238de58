package build

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// earlier is the disks and the update that are already in the output directory, and that this build does not replace.
type earlier struct {
	// outdated would install something other than what was just built, and so they move to the directory aside.
	outdated []string
	aside    string
	// left stay where they are.
	left []string
}

func (t target) findEarlier(ctx context.Context, written []Layout) earlier {
	var e earlier
	changed := t.changesDisks(ctx, written)
	add := func(movable bool, paths ...string) {
		if changed && movable {
			e.outdated = append(e.outdated, paths...)
		} else {
			e.left = append(e.left, paths[0])
		}
	}
	if dir := artifact.KindUpdate.Dir(t.dir); len(t.disks) == 0 && artifact.KindAt(ctx, dir) == artifact.KindUpdate {
		add(t.guard.CheckInputs(dir) == nil, dir)
	}
	for _, arch := range []rke2.Arch{rke2.AMD64, rke2.ARM64} {
		for _, format := range diskfile.Formats {
			path := t.diskPath(format, arch)
			if !userfile.Exists(path) || slices.Contains(t.disks, format) && slices.Contains(t.profile.Arch, arch) {
				continue
			}
			// A disk that has been booted belongs to the user, as does any file of that name that no build wrote.
			signatures, err := diskfile.SignatureFiles(path)
			ours := err == nil && diskfile.CheckReplace(path, userfile.Guard{Inputs: t.guard.Inputs}) == nil
			add(ours, append([]string{path}, signatures...)...)
		}
	}
	for n := 1; e.aside == "" || userfile.Exists(e.aside); n++ {
		e.aside = filepath.Join(t.dir, "earlier-"+strconv.Itoa(n))
	}
	return e
}

// changesDisks reports whether the disks in the output directory hold another bundle or root than was just written.
func (t target) changesDisks(ctx context.Context, written []Layout) bool {
	var bundleDigest store.Digest
	for _, out := range written {
		if old, err := artifact.OpenLayout(ctx, out.Dir, ""); err == nil && old.Root.Digest != out.Root.Digest {
			return true
		}
		if out.Kind == artifact.KindBundle {
			bundleDigest = out.Root.Digest
		}
	}
	old, err := artifact.OpenLayout(ctx, artifact.KindUpdate.Dir(t.dir), "")
	if err != nil || bundleDigest == "" {
		return false
	}
	report, err := old.DescribeUpdate(ctx)
	return err == nil && report.Bundle != bundleDigest
}

func (e earlier) steps() []userfile.Step {
	if len(e.outdated) == 0 {
		return nil
	}
	steps := []userfile.Step{makeDir(e.aside)}
	for _, path := range e.outdated {
		steps = append(steps, userfile.Move(path, filepath.Join(e.aside, filepath.Base(path))))
	}
	return steps
}

func makeDir(path string) userfile.Step {
	return func() (undo func() error, err error) {
		if err := os.Mkdir(path, 0o755); err != nil {
			return nil, err
		}
		return func() error { return os.Remove(path) }, nil
	}
}

func (e earlier) report(reporter Reporter) {
	for _, path := range e.outdated {
		reporter.Stepf("%s is from an earlier build, and is now in %s", path, e.aside)
	}
	for _, path := range e.left {
		reporter.Stepf("%s is from an earlier build or another program, and is left as it is", path)
	}
}
