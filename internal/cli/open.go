package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// openChecked opens an artifact that is no patch and, if there are keys, checks its signature. verdict says which, for the summary.
// The signature alone is enough, since everything that is read later is hashed against the signed digest.
func openChecked(ctx context.Context, arg string, connect artifact.Connect, trust cmdutil.PublicKeyFlag) (a artifact.Artifact, verdict string, err error) {
	if a, err = artifact.Open(ctx, arg, connect); err == nil {
		err = export.RefusePatch(a.Source)
	}
	if err != nil || len(trust) == 0 {
		return a, "unchecked; --key checks it", err
	}
	keys, err := trust.Load(ctx)
	if err != nil {
		return a, "", err
	}
	key, err := oci.VerifySignature(ctx, a.Source, a.Root, keys)
	if err != nil {
		return a, "", err
	}
	return a, "valid, by key " + key.ID(), nil
}

// pointToUpdate reminds the user that a build's directory stands for its bundle, if it also holds an update.
func pointToUpdate(con *cmdutil.Console, a artifact.Artifact, arg, verb string) {
	if a.Kind != artifact.KindUpdate && artifact.HoldsUpdate(arg) {
		con.Stepf("this is %s, for hosts; for nodes that run from a disk, %s %s", a.Kind, verb, words.Shell(artifact.KindUpdate.Dir(arg)))
	}
}

// adviseOnBase names the flag that supplies what a delta leaves out, for a command that has it.
func adviseOnBase(err error) error {
	if errors.Is(err, export.ErrNeedsBase) {
		return fmt.Errorf("%w; name that with --base", err)
	}
	return err
}
