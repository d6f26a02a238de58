package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/rke2"
)

type extractOptions struct {
	arch    cmdutil.ArchFlag
	role    rke2.Role
	keys    cmdutil.PublicKeyFlag
	network cmdutil.NetworkFlags
}

func newExtract(con *cmdutil.Console) *cobra.Command {
	var o extractOptions
	cmd := &cobra.Command{
		Use:   "extract BUNDLE DIR",
		Short: "Write a node's tree as plain files",
		Long: `Write the files that a node receives into DIR, which must be absent or empty.
Each file is checked against its digest. With --key, the signature is checked first.

` + cmdutil.BundleHelp,
		Example: "  bundler extract dist/edge tree --role agent --key release.pub",
		Args:    cmdutil.Takes("BUNDLE", "DIR"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0], args[1]) },
	}
	cmd.Flags().Var(&o.arch, "arch", "the node's `ARCH`; default: the bundle's only one, or this machine's")
	cmd.Flags().StringVar((*string)(&o.role), "role", "", "the node's `ROLE`, server or agent; default: the profile's")
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *extractOptions) run(ctx context.Context, con *cmdutil.Console, arg, dir string) error {
	if o.role != "" && o.role != rke2.Server && o.role != rke2.Agent {
		return failure.Input.Errorf("--role is %q; choose server or agent", o.role)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return failure.Input.Errorf("%s is a file; extract into a new directory", dir)
	}
	a, signature, err := openChecked(ctx, arg, o.network.Connector(con), o.keys)
	if err != nil {
		return err
	}
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	platform, err := b.Platform(ctx, o.arch.Choose(b))
	if err != nil {
		return err
	}
	role := cmp.Or(o.role, platform.RKE2.Role)
	entries, err := platform.Tree(role)
	if err != nil {
		return err
	}
	warned := map[string]bool{}
	err = platform.Extract(ctx, entries, dir, func(err error) {
		if !warned[err.Error()] {
			warned[err.Error()] = true
			con.Warnf("%v", err)
		}
	})
	if errors.Is(err, failure.Input) && a.Base() != nil {
		return fmt.Errorf("%w\n`bundler import` the delta into its base's directory, and extract the directory", err)
	} else if err != nil {
		return err
	}
	return con.Table([][]string{
		{"extracted", platform.Name + ": " + words.Count(len(entries), "path") + " for an " + string(platform.Arch) + " " + string(role)},
		{"into", dir},
		{"signature", signature},
	})
}
