package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/internal/registry"
)

func newPush(con *shell.Console) *cobra.Command {
	var network shell.NetworkFlags
	cmd := &cobra.Command{
		Use:   "push BUNDLE REF",
		Short: "Copy a bundle and its signatures to a registry",
		Long: `Copy a bundle and its signatures to REF, with the credentials of ` + "`docker login`" + `.
Only what the registry lacks is sent, and the tag moves last.

` + shell.ImageHelp,
		Example: "  bundler push dist/edge registry.example.com/edge:v1",
		Args:    shell.Takes("BUNDLE", "REF"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runPush(cmd.Context(), con, &network, args[0], args[1])
		},
	}
	network.Register(cmd.Flags())
	return cmd
}

func runPush(ctx context.Context, con *shell.Console, network *shell.NetworkFlags, arg, target string) error {
	ref, err := shell.ParseRef(target)
	if err != nil {
		return err
	}
	a, err := shell.OpenArtifact(ctx, con, network, arg)
	if err != nil {
		return err
	}
	client, err := network.Connect(con)
	if err != nil {
		return err
	}
	rows, err := push(ctx, con, client, a, ref)
	if err != nil {
		return err
	}
	return con.Table(append(rows, []string{"digest", string(a.Root.Digest)}))
}

// push returns its rows of the closing summary.
func push(ctx context.Context, con *shell.Console, client *registry.Client, a shell.Artifact, ref registry.Reference) ([][]string, error) {
	signatures, err := oci.FindSignatures(ctx, a.Source, a.Root)
	if err != nil {
		return nil, err
	}
	if len(signatures) == 0 {
		con.Warnf("the bundle has no signature, so sites will refuse it; `bundler sign` adds one")
	}
	if ref.Digest == "" {
		ref.Tag = cmp.Or(ref.Tag, oci.DefaultTag)
	}
	con.Stepf("pushing to %s", ref)
	pushed, err := client.Push(ctx, a.Source, a.Root, ref)
	if err != nil {
		return nil, err
	}
	return [][]string{
		{"pushed", ref.String()},
		{"sent", bytesize.Size(pushed.Sent) + "; the registry already had " + bytesize.Size(pushed.Skipped)},
	}, nil
}
