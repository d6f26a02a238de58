package build

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// target is what a build will write into its output directory.
type target struct {
	dir     string
	profile *profile.Profile
	layouts []artifact.Kind
	disks   []diskfile.Format
	// sites has the names of the profile's sites.
	sites []string
	// programs has the bundler-node of each architecture, if there are disks.
	programs map[rke2.Arch][]byte
	guard    userfile.Guard
}

// planTarget decides on the outputs. It refuses, before any download, a build that would overwrite something of the user's.
func planTarget(ctx context.Context, p project, req Request) (target, error) {
	if err := CheckFormats(req.Formats); err != nil {
		return target{}, err
	}
	t := target{
		dir: filepath.Clean(cmp.Or(req.Dir, filepath.Join("dist", p.profile.Name))), profile: p.profile,
		guard: userfile.Guard{Inputs: inputsOf(p, req), Force: req.Force}, sites: p.sites.Names,
	}
	t.layouts, t.disks = outputsOf(req.Formats)
	if slices.Contains(t.disks, diskfile.ISO) {
		if err := p.profile.CheckInstaller(); err != nil {
			return target{}, err
		}
	}
	if p.profile.HasSites() && slices.Contains(t.layouts, artifact.KindImage) {
		return target{}, failure.Input.Errorf("%s has sites, and an image of the tree would lack every site's settings and values; "+
			"leave out --format image, and get one site's tree with `bundler extract --site`", p.profile.Path)
	}
	// A bundle or an image from an earlier build is built again too, or else it would pass for this build's.
	for _, kind := range []artifact.Kind{artifact.KindBundle, artifact.KindImage} {
		if dir := kind.Dir(t.dir); !slices.Contains(t.layouts, kind) && t.mayMove(ctx, kind) {
			if kind == artifact.KindImage && p.profile.HasSites() {
				return target{}, failure.Input.Errorf("%s is from an earlier build, and a profile with sites gives no image to renew it with; delete or move it", dir)
			}
			p.Stepf("%s is from an earlier build, so this one renews it too; delete it if you no longer need it", dir)
			t.layouts = append(t.layouts, kind)
		}
	}
	err := t.checkLayouts(ctx)
	if err == nil {
		err = errors.Join(t.checkDisks(), t.checkSiteFiles())
	}
	if err == nil && len(t.disks) > 0 {
		t.programs, err = FindNodePrograms(req.NodePrograms, p.profile.Arch, "a disk")
	}
	return t, err
}

// inputsOf returns what a build reads. It leaves out directories of charts or programs, which may well hold the output.
func inputsOf(p project, req Request) []string {
	inputs := userfile.OnlyFiles(slices.Concat(p.profile.Reads, p.sites.Reads, req.KeyFiles, req.NodePrograms, []string{p.lockPath, p.revisionsPath()})...)
	if p.profile.OS != nil {
		for _, base := range p.profile.OS.Base {
			if base.Local != nil {
				inputs = append(inputs, base.Local.Host)
			}
		}
	}
	return inputs
}

// mayMove reports whether the directory has a layout of this kind that is none of the build's inputs.
func (t target) mayMove(ctx context.Context, kind artifact.Kind) bool {
	return artifact.KindAt(ctx, kind.Dir(t.dir)) == kind && t.guard.CheckInputs(kind.Dir(t.dir)) == nil
}

func (t target) checkLayouts(ctx context.Context) error {
	for i, kind := range t.layouts {
		if err := artifact.CheckReplace(ctx, t.guard, kind.Dir(t.dir), kind); err != nil {
			return err
		}
		for _, other := range t.layouts[:i] {
			if userfile.Overlap(kind.Dir(t.dir), other.Dir(t.dir)) {
				return failure.Input.Errorf("%s and %s lead to one place, and one would replace the other; give each a directory of its own", other.Dir(t.dir), kind.Dir(t.dir))
			}
		}
	}
	return nil
}

func (t target) checkDisks() (err error) {
	for _, arch := range t.profile.Arch {
		for _, format := range t.disks {
			err = errors.Join(err, diskfile.CheckReplace(t.diskPath(format, arch), t.guard))
		}
	}
	return err
}

func (t target) diskPath(format diskfile.Format, arch rke2.Arch) string {
	return filepath.Join(t.dir, format.File(t.profile.Name, arch))
}
