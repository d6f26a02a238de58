package cli

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// heldKind returns the kind of artifact in the layout dir, or "" if none can be read there.
func heldKind(ctx context.Context, dir string) cmdutil.Kind {
	_, err := oci.OpenLayout(dir)
	if err != nil {
		return ""
	}
	held, err := cmdutil.OpenLayout(ctx, dir, "")
	if err != nil {
		return ""
	}
	return held.Kind()
}

// checkLayout keeps an artifact of one kind from taking the place of an input, or of another
// kind, as an update would that of a site's bundle. oci.NewWriter refuses what bundler did not write.
func checkLayout(ctx context.Context, guard userfile.Guard, dir string, kind cmdutil.Kind) error {
	err := guard.CheckInputs(dir)
	if err != nil {
		return err
	}
	held := heldKind(ctx, dir)
	if held != "" && held != kind {
		return failure.Input.Errorf("%s holds %s, and this is %s; give each a folder of its own", dir, held, kind)
	}
	return nil
}
