package cli

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// guard knows the files that a build of p reads.
func (o *buildOptions) guard(p *project) userfile.Guard {
	named := slices.Concat(p.profile.Reads, o.keys, o.programs, []string{p.lockPath, o.secureBoot.key, o.secureBoot.cert})
	// A folder of charts or programs may well hold the output folder too.
	inputs := onlyFiles(named)
	if p.profile.OS != nil {
		for _, base := range p.profile.OS.Base {
			if base.Local != nil {
				inputs = append(inputs, base.Local.Host)
			}
		}
	}
	return userfile.Guard{Inputs: inputs, Force: o.force}
}

func onlyFiles(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !cmdutil.IsFile(path) })
}

// renewSiblings adds the bundle or the image to the formats if dir has one from an
// earlier build, which would otherwise pass for this build's.
func (o *buildOptions) renewSiblings(ctx context.Context, d *disks) {
	for _, f := range cmdutil.Formats {
		if !slices.Contains(o.chosen, f) && heldKind(ctx, f.Dir(d.dir)) == f.Kind() && d.guard.CheckInputs(f.Dir(d.dir)) == nil {
			d.con.Stepf("%s is from an earlier build, so this one renews it too; delete it if you no longer need it", f.Dir(d.dir))
			o.chosen = append(o.chosen, f)
		}
	}
}

// checkOutputs refuses, before any download, a build that would lose something in its folder.
func (o *buildOptions) checkOutputs(ctx context.Context, d *disks) error {
	for i, f := range o.chosen {
		err := checkLayout(ctx, d.guard, f.Dir(d.dir), f.Kind())
		if err != nil {
			return err
		}
		for _, other := range o.chosen[:i] {
			if userfile.Overlap(f.Dir(d.dir), other.Dir(d.dir)) {
				return failure.Input.Errorf("%s and %s lead to one place, and one would replace the other; give each a folder of its own", other.Dir(d.dir), f.Dir(d.dir))
			}
		}
	}
	return d.checkPlaces()
}
