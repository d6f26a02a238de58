package cli

import (
	"context"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/store"
)

type importOptions struct {
	keys    cmdutil.PublicKeyFlag
	bases   cmdutil.BaseFlag
	network cmdutil.NetworkFlags
}

// arrivalReport is the result of import and of pull.
type arrivalReport struct {
	Title   string       `json:"title"`
	Digest  store.Digest `json:"digest"`
	KeyID   string       `json:"keyID"`
	Dir     string       `json:"dir"`
	Written int64        `json:"written"`
	Present int64        `json:"present"`
}

func newImport(con *cmdutil.Console) *cobra.Command {
	var o importOptions
	cmd := &cobra.Command{
		Use:   "import FILE DIR --key PUB",
		Short: "Unpack an export into a directory, verifying it",
		Long: `Make DIR an OCI layout of the bundle in FILE. The signature is checked first, and
each byte as it is copied. A delta is joined with the bundle that DIR holds, which
is replaced only once the new one is whole.

FILE is from export (for a split one, the name given to -o), or - for standard input.`,
		Example: "  bundler import /media/usb/edge.tar /srv/edge --key release.pub",
		Args:    cmdutil.Takes("FILE", "DIR"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0], args[1]) },
	}
	o.keys.Register(cmd.Flags())
	o.bases.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmdutil.AddJSON(cmd)
}

func (o *importOptions) run(ctx context.Context, con *cmdutil.Console, arg, dir string) error {
	keys, err := o.keys.Load(ctx)
	if err != nil {
		return err
	}
	a, err := o.open(ctx, con, arg)
	if err != nil {
		return err
	}
	key, err := oci.VerifySignature(ctx, a.Source, a.Root, keys)
	if err != nil {
		return err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return err
	}
	if err := artifact.CheckReplace(ctx, userfile.Guard{}, dir, a.Kind); err != nil {
		return err
	}
	if _, err := a.JoinBases(ctx, o.bases, o.network.Connector(con)); err != nil {
		return err
	}
	imported, err := export.Import(ctx, a.Source, a.Root, dir, cmdutil.SlowProgress(con, "read"))
	if err != nil {
		return artifact.AdviseOnSpace(dir, err)
	}
	report := arrivalReport{summary.Title, a.Root.Digest, key.ID(), dir, imported.Written, imported.Kept}
	return cmdutil.PrintResult(con, report, [][]string{
		{"imported", summary.Title},
		{"into", dir},
		{"written", bytesize.Size(imported.Written) + "; the directory already had " + bytesize.Size(imported.Kept)},
		{"digest", string(a.Root.Digest)},
		{"signed by", "key " + key.ID()},
	})
}

func (o *importOptions) open(ctx context.Context, con *cmdutil.Console, arg string) (artifact.Artifact, error) {
	if arg == "-" {
		if con.Interactive() {
			return artifact.Artifact{}, failure.Input.Errorf("standard input is a terminal; send an export through a pipe, or name its file")
		}
		return artifact.Receive(ctx, "standard input", interruptible(ctx, con.Stdin))
	}
	if info, err := os.Stat(arg); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return artifact.Open(ctx, arg, o.network.Connector(con))
	}
	pipe, err := os.Open(arg)
	if err != nil {
		return artifact.Artifact{}, failure.Input.Mark(err)
	}
	return artifact.Receive(ctx, arg, interruptible(ctx, pipe))
}
