package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

type pullOptions struct {
	keys    cmdutil.PublicKeyFlag
	network cmdutil.NetworkFlags
}

func newPull(con *cmdutil.Console) *cobra.Command {
	var o pullOptions
	cmd := &cobra.Command{
		Use:   "pull REF DIR --key PUB",
		Short: "Copy a bundle from a registry, verifying it",
		Long: `Copy a bundle or an update, with its signatures and attestations, into the OCI
layout DIR. The signature is checked before any payload is downloaded, and each
byte as it arrives. An earlier bundle in DIR is replaced only once the new one
is whole.

What DIR already holds is not downloaded, and a pull that was cut short goes on
where it stopped.`,
		Example: "  bundler pull registry.example.com/edge:v1 edge --key release.pub",
		Args:    cmdutil.Takes("REF", "DIR"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0], args[1]) },
	}
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	return cmdutil.AddJSON(cmd)
}

func (o *pullOptions) run(ctx context.Context, con *cmdutil.Console, source, dir string) error {
	ref, err := artifact.ParseRef(source)
	if err != nil {
		return err
	}
	keys, err := o.keys.Load(ctx)
	if err != nil {
		return err
	}
	client, err := o.network.Connector(con)()
	if err != nil {
		return err
	}
	repository := client.Repository(ref, nil)
	found, err := artifact.OpenRepository(ctx, repository)
	if err != nil {
		return err
	}
	if _, err := found.Bundle(); err != nil && found.Kind != artifact.KindUpdate {
		return err
	}
	key, err := oci.VerifySignature(ctx, found.Source, found.Root, keys)
	if err != nil {
		return err
	}
	summary, err := found.Summarise(ctx)
	if err != nil {
		return err
	}
	if err := artifact.CheckReplace(ctx, userfile.Guard{}, dir, found.Kind); err != nil {
		return err
	}

	writer, err := oci.NewWriter(dir)
	if err != nil {
		return err
	}
	defer writer.Abort()
	signatures, pulled, err := oci.Pull(ctx, repository, found.Root, writer)
	if err != nil {
		return err
	}
	signatures, err = writer.KeepSignatures(ctx, found.Root, signatures)
	if err != nil {
		return err
	}
	if err := writer.Commit(found.Root, signatures); err != nil {
		return err
	}
	report := arrivalReport{summary.Title, found.Root.Digest, key.ID(), dir, pulled.Downloaded, pulled.Present}
	return cmdutil.PrintResult(con, report, [][]string{
		{"pulled", summary.Title},
		{found.Kind.Noun(), dir + " (" + bytesize.Size(summary.Size) + ")"},
		{"downloaded", bytesize.Size(pulled.Downloaded) + "; the directory already had " + bytesize.Size(pulled.Present)},
		{"digest", string(found.Root.Digest)},
		{"signed by", "key " + key.ID()},
	})
}
