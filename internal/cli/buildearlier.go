package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// earlier is the disks and the update in an output folder that a build does not renew.
type earlier struct {
	// outdated would install something other than the new build does, and so moves to aside.
	outdated []string
	aside    string
	// left stays where it is.
	left []string
}

func findEarlier(ctx context.Context, d *disks, outputs []*output) earlier {
	var e earlier
	changed := changesDisks(ctx, d.dir, outputs)
	add := func(movable bool, paths ...string) {
		if changed && movable {
			e.outdated = append(e.outdated, paths...)
		} else {
			e.left = append(e.left, paths[0])
		}
	}
	update := cmdutil.FormatUpdate.Dir(d.dir)
	if len(d.formats) == 0 && heldKind(ctx, update) == cmdutil.KindUpdate {
		add(d.guard.CheckInputs(update) == nil, update)
	}
	for _, arch := range []rke2.Arch{rke2.AMD64, rke2.ARM64} {
		for _, format := range diskfile.Formats {
			path := d.place(format, arch)
			if !exists(path) || slices.Contains(d.formats, format) && slices.Contains(d.profile.Arch, arch) {
				continue
			}
			// A disk that a machine runs from is the user's, as is any other file of that name.
			signatures, err := diskfile.SignatureFiles(path)
			ours := err == nil && diskfile.CheckReplace(path, userfile.Guard{Inputs: d.guard.Inputs}) == nil
			add(ours, append([]string{path}, signatures...)...)
		}
	}
	for n := 1; e.aside == "" || exists(e.aside); n++ {
		e.aside = filepath.Join(d.dir, "earlier-"+strconv.Itoa(n))
	}
	return e
}

// changesDisks reports whether the disks in dir hold another bundle or root than outputs do.
func changesDisks(ctx context.Context, dir string, outputs []*output) bool {
	for _, out := range outputs {
		old, err := cmdutil.OpenLayout(ctx, out.format.Dir(dir), "")
		if err == nil && old.Root.Digest != out.root.Digest {
			return true
		}
	}
	old, err := cmdutil.OpenLayout(ctx, cmdutil.FormatUpdate.Dir(dir), "")
	if err != nil || outputs[0].format != cmdutil.FormatBundle {
		return false
	}
	update, err := old.Update()
	if err != nil {
		return false
	}
	report, err := cmdutil.DescribeUpdate(ctx, update)
	return err == nil && report.Bundle != outputs[0].root.Digest
}

func (e earlier) steps() []userfile.Step {
	if len(e.outdated) == 0 {
		return nil
	}
	steps := []userfile.Step{func() (undo func() error, err error) {
		err = os.Mkdir(e.aside, 0o755)
		if err != nil {
			return nil, err
		}
		return func() error { return os.Remove(e.aside) }, nil
	}}
	for _, path := range e.outdated {
		steps = append(steps, userfile.Move(path, filepath.Join(e.aside, filepath.Base(path))))
	}
	return steps
}

func (e earlier) report(con *cmdutil.Console) {
	for _, path := range e.outdated {
		con.Stepf("%s is from an earlier build, and is now in %s", path, e.aside)
	}
	for _, path := range e.left {
		con.Stepf("%s is from an earlier build or another program, and is left as it is", path)
	}
}
