package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
)

type verifyOptions struct {
	keys    PublicKeyFlag
	bases   BaseFlag
	network NetworkFlags
}

// NewVerify returns the verify command, which both programs have.
func NewVerify(con *Console) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify BUNDLE --key PUB",
		Short: "Check the signature and every byte of a bundle or a disk",
		Long: `Check that one of the keys signed the bundle, and that every byte is as signed.
Only the keys that you pass are trusted. A folder or a file needs no network.
One part of a split export is checked alone, for damage only, and takes no key.

` + ImageHelp + DiskHelp,
		Example: "  bundler verify dist/edge --key release.pub",
		Args:    Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !export.IsPart(args[0]) || !IsFile(args[0]) {
				return o.run(cmd.Context(), con, args[0])
			}
			// A script takes success with a key to mean that the key signed the file.
			if cmd.Flags().Changed("key") {
				return failure.Input.Errorf("%s is one part of an export, and the signature covers only the whole; verify that, or leave out --key to check this part for damage", args[0])
			}
			return verifyPart(cmd.Context(), con, args[0])
		},
	}
	o.keys.Register(cmd.Flags())
	o.bases.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, con *Console, arg string) error {
	keys, err := o.keys.Load(ctx)
	if err != nil {
		return err
	}
	if IsDisk(arg) {
		return verifyDisk(ctx, con, arg, keys)
	}
	a, err := OpenArtifact(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	if err := o.verify(ctx, con, a, keys); err != nil {
		return err
	}
	if IsDir(arg) && HoldsUpdate(arg) && !a.IsUpdate() {
		if a, err = OpenUpdate(ctx, con, &o.network, arg); err == nil {
			err = o.verify(ctx, con, a, keys)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", FormatUpdate.Dir(arg), err)
		}
	}
	return errors.Join(err, verifyDisksIn(ctx, con, arg, keys))
}

func (o *verifyOptions) verify(ctx context.Context, con *Console, a Artifact, keys []*sign.PublicKey) error {
	if err := o.bases.Join(ctx, con, &o.network, a); err != nil {
		return err
	}
	verified, err := a.verify(ctx, keys, CheckProgress(con))
	if err != nil {
		return err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{
		{"verified", summary.Title},
		{"digest", string(a.Root.Digest)},
		{"signed by", "key " + verified.Key.ID()},
		{"checked", bytesize.Size(verified.Bytes) + " in " + Count(verified.Blobs, "blob")},
	}
	if base := a.Base(); verified.Omitted > 0 {
		rows = append(rows, []string{"not checked", bytesize.Size(verified.Omitted) + " that this delta leaves to " + base.String() + "; --base checks them"})
	}
	return con.Table(rows)
}

func verifyPart(ctx context.Context, con *Console, path string) error {
	blob, err := export.CheckPart(ctx, path, CheckProgress(con))
	if err != nil {
		return err
	}
	return con.Table([][]string{
		{"undamaged", path},
		{"checked", bytesize.Size(blob.Size)},
		{"signature", "unchecked; it covers the whole export, so verify that when every part is here"},
	})
}

// CheckProgress is SlowProgress for hashing.
func CheckProgress(con *Console) oci.Progress { return SlowProgress(con, "checked") }

// SlowProgress speaks only on slow media, where silence would look like a hang.
func SlowProgress(con *Console, verb string) oci.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			con.Stepf("%s %s of %s", verb, bytesize.Size(done), bytesize.Size(total))
		}
	}
}
