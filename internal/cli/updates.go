package cli

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// pointToUpdate speaks when arg is a build's folder, which stands for its bundle, though it also holds an update.
func pointToUpdate(con *cmdutil.Console, a cmdutil.Artifact, arg, verb string) {
	if !a.IsUpdate() && cmdutil.HoldsUpdate(arg) {
		con.Stepf("this is %s, for hosts; for nodes that run from a disk, %s %s", a.Kind(), verb, cmdutil.Word(cmdutil.FormatUpdate.Dir(arg)))
	}
}

// warnOfRefusals says why nodes that run old may not take next.
func warnOfRefusals(ctx context.Context, con *cmdutil.Console, old, next *update.Update) error {
	signatures, err := oci.Signers(ctx, next.Source, next.Root)
	if err != nil {
		return err
	}
	running, err := old.Platforms(ctx)
	if err != nil {
		return err
	}
	var objections []string
	for _, before := range running {
		if !slices.Contains(next.Arches(), before.Arch) {
			objections = append(objections, "it has nothing for "+string(before.Arch)+"; add that to the profile's arch")
			continue
		}
		after, err := next.Platform(ctx, before.Arch)
		if err != nil {
			return err
		}
		objections = append(objections, before.Objections(&after.Config, signatures)...)
	}
	slices.Sort(objections)
	for _, objection := range slices.Compact(objections) {
		con.Warnf("nodes that run the old update may refuse this one: %s", objection)
	}
	return nil
}
