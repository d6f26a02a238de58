package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

type pushOptions struct {
	images  bool
	force   bool
	keys    cmdutil.PublicKeyFlag
	network cmdutil.NetworkFlags
}

type pushReport struct {
	Ref      string       `json:"ref"`
	Digest   store.Digest `json:"digest"`
	Sent     int64        `json:"sent"`
	Present  int64        `json:"present"`
	Verified bool         `json:"verified"`
}

func (r pushReport) rows() [][]string {
	return [][]string{
		{"pushed", r.Ref},
		{"sent", bytesize.Size(r.Sent) + "; the registry already had " + bytesize.Size(r.Present)},
	}
}

func newPush(con *cmdutil.Console) *cobra.Command {
	var o pushOptions
	cmd := &cobra.Command{
		Use:   "push BUNDLE REF",
		Short: "Copy a bundle and its signatures, or its images, to a registry",
		Long: `Copy a bundle, its signatures and its attestations to REF, with the credentials
of ` + "`docker login`" + `. Only what the registry lacks is sent, and the tag moves last.

With --images, REF is REGISTRY[/PREFIX]. Every container image in the bundle,
RKE2's own included, goes there under its own repository path, and the output
is the registries.yaml with which nodes pull them. The signatures that
images.verify has checked go with their images.

With --key, the signature is checked before anything is sent.

` + cmdutil.ImageHelp,
		Example: `  bundler push dist/edge registry.example.com/edge:v1
  bundler push --images dist/edge registry.example.com --key release.pub > registries.yaml`,
		Args: cmdutil.Takes("BUNDLE", "REF"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.images {
				return o.runImages(cmd.Context(), con, args[0], args[1])
			}
			return o.run(cmd.Context(), con, args[0], args[1])
		},
	}
	cmd.Flags().BoolVar(&o.images, "images", false, "push the container images, and print their registries.yaml")
	cmd.Flags().BoolVar(&o.force, "force", false, "with --images, take tags from other images, and leave out archives that cannot be read")
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	return cmdutil.AddJSON(cmd)
}

func (o *pushOptions) run(ctx context.Context, con *cmdutil.Console, arg, target string) error {
	ref, err := artifact.ParseRef(target)
	if err != nil {
		return err
	}
	a, signature, err := openChecked(ctx, arg, o.network.Connector(con), o.keys)
	if err != nil {
		return err
	}
	pointToUpdate(con, a, arg, "push")
	report, err := send(ctx, con, o.network.Connector(con), a, ref)
	if err != nil {
		return err
	}
	report.Verified = len(o.keys) > 0
	rows := report.rows()
	if report.Verified {
		rows = append(rows, []string{"signature", signature})
	}
	return cmdutil.PrintResult(con, report, append(rows, []string{"digest", string(a.Root.Digest)}))
}

// push is send for a command that has a summary of its own. It returns rows for that summary.
func push(ctx context.Context, con *cmdutil.Console, connect artifact.Connect, a artifact.Artifact, ref imageref.Reference) ([][]string, error) {
	report, err := send(ctx, con, connect, a, ref)
	return report.rows(), err
}

// send pushes an artifact with its signatures.
func send(ctx context.Context, con *cmdutil.Console, connect artifact.Connect, a artifact.Artifact, ref imageref.Reference) (pushReport, error) {
	client, err := connect()
	if err != nil {
		return pushReport{}, err
	}
	signatures, err := oci.FindSignatures(ctx, a.Source, a.Root)
	if err != nil {
		return pushReport{}, err
	}
	if len(signatures) == 0 {
		con.Warnf("the bundle has no signature, so sites will refuse it; `bundler sign` adds one, in the registry too")
	}
	if ref.Digest == "" {
		ref.Tag = cmp.Or(ref.Tag, oci.DefaultTag)
	}
	con.Stepf("pushing to %s", ref)
	pushed, err := client.Push(ctx, a.Source, a.Root, ref)
	return pushReport{Ref: ref.String(), Digest: a.Root.Digest, Sent: pushed.Sent, Present: pushed.Skipped}, err
}
