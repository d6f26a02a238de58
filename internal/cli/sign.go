package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

type signOptions struct {
	keys    []string
	network cmdutil.NetworkFlags
}

func newSign(con *cmdutil.Console) *cobra.Command {
	var o signOptions
	cmd := &cobra.Command{
		Use:     "sign BUNDLE --key KEY",
		Short:   "Add a signature to a bundle or a disk",
		Long:    "Add a signature. The bundle's digest and its other signatures stay as they are.\n\n" + cmdutil.ImageHelp + cmdutil.DiskHelp + "\nAn export is never changed: sign the bundle, and export it again.",
		Example: "  bundler sign dist/edge --key next.key",
		Args:    cmdutil.Takes("BUNDLE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	cmd.Flags().StringArrayVar(&o.keys, "key", nil, "sign with the private `KEY`: a file, env://NAME or a KMS URI; repeatable")
	o.network.Register(cmd.Flags())
	return cmd
}

func (o *signOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	if len(o.keys) == 0 {
		return failure.Input.Errorf("missing --key: name a private key; `bundler keygen` makes one")
	}
	if artifact.IsDisk(arg) {
		return o.signDisk(ctx, con, arg)
	}
	// The signature must go to the registry that was named, and not to a mirror of it.
	o.network.RegistryMirrors = nil
	a, err := artifact.Open(ctx, arg, o.network.Connector(con))
	if err != nil {
		return err
	}
	pointToUpdate(con, a, arg, "sign")
	signers, err := cmdutil.LoadSigners(ctx, con, o.keys)
	if err != nil {
		return err
	}
	for _, signer := range signers {
		added, err := oci.Sign(ctx, a.Source, a.Root, signer)
		if err != nil {
			return err
		}
		format := "%s was already signed by key %s"
		if added {
			format = "signed %s with key %s"
		}
		if err := con.Resultf(format, a.Root.Digest, signer.PublicKey().ID()); err != nil {
			return err
		}
	}
	return nil
}

func (o *signOptions) signDisk(ctx context.Context, con *cmdutil.Console, path string) error {
	if err := diskfile.CheckKind(path); err != nil {
		return err
	}
	signers, err := cmdutil.LoadSigners(ctx, con, o.keys)
	if err != nil {
		return err
	}
	digest, err := diskfile.Digest(ctx, path, diskfile.Progress(cmdutil.CheckProgress(con)))
	if err != nil {
		return err
	}
	for _, signer := range signers {
		file, added, err := diskfile.AddSignature(ctx, path, digest, signer)
		if err != nil {
			return err
		}
		format := "%s was already signed by key %s, in %s"
		if added {
			format = "signed %s with key %s, in %s"
		}
		if err := con.Resultf(format, digest, signer.PublicKey().ID(), file); err != nil {
			return err
		}
	}
	return nil
}
