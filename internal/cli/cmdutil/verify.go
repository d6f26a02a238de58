package cmdutil

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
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
Only the keys that you pass are trusted. A directory or a file needs no network.
One part of a split export is checked alone, for damage only, and takes no key.

` + ImageHelp + DiskHelp,
		Example: "  bundler verify dist/edge --key release.pub",
		Args:    Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !export.IsPart(args[0]) || !userfile.IsFile(args[0]) {
				return o.run(cmd.Context(), con, args[0])
			}
			// A script that passes --key would take success to mean that the key signed this file.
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
	verifier := artifact.Verifier{Keys: keys, Bases: o.bases, Connect: o.network.Connector(con), Progress: CheckProgress(con)}
	return verifier.Verify(ctx, arg, func(one artifact.Verified) error { return con.Table(verifiedRows(one)) })
}

func verifiedRows(v artifact.Verified) [][]string {
	checked := bytesize.Size(v.Bytes)
	if !v.Disk {
		checked += " in " + words.Count(v.Blobs, "blob")
	}
	rows := [][]string{{"verified", v.Title}, {"digest", string(v.Digest)}, {"signed by", "key " + v.Key.ID()}, {"checked", checked}}
	if v.Omitted > 0 {
		rows = append(rows, []string{"not checked", bytesize.Size(v.Omitted) + " that this delta leaves to " + v.Base.String() + "; --base checks them"})
	}
	return rows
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

// SlowProgress prints a line every five seconds, so that a quick job is silent and a slow one does not seem to hang.
func SlowProgress(con *Console, verb string) oci.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 5*time.Second {
			last = time.Now()
			con.Stepf("%s %s of %s", verb, bytesize.Size(done), bytesize.Size(total))
		}
	}
}
