package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/keeper"
	"github.com/bundler/bundler/internal/node/slot"
)

func newAdmit(con *cmdutil.Console) *cobra.Command {
	var flags switchFlags
	cmd := &cobra.Command{
		Use:   "admit",
		Short: "Check that this server may start RKE2",
		Long: `A server's RKE2 unit runs this first, and starts only if it succeeds. A server that
has lost its etcd data is held back. A server that has never had any contacts the
join address and the other servers, and joins their cluster if one answers.

To release a server that is held back, run this with --join or --new-cluster.`,
		Example: "  bundler-node admit --join",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options(con)
			if err != nil {
				return err
			}
			return generation.Admit(cmd.Context(), options)
		},
	}
	flags.root.register(cmd.Flags())
	flags.registerStart(cmd)
	return cmdutil.AddJSON(cmd)
}

func newKeep(con *cmdutil.Console) *cobra.Command {
	return cmdutil.AddJSON(&cobra.Command{
		Use:   "keep",
		Short: "Keep image tags correct, and repair failed Helm releases",
		Long: host.KeeperUnit + ` runs this on every node, until it is stopped. Each time RKE2
starts, it imports and pins the bundle's images that are missing or different in
containerd. On a server, it also retries failed Helm installs and upgrades.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err == nil {
				keeper.Run(cmd.Context(), h, con.Stepf)
			}
			return err
		},
	})
}

func newTrial(con *cmdutil.Console) *cobra.Command {
	return cmdutil.AddJSON(&cobra.Command{
		Use:   "trial",
		Short: "Keep a new root if the node becomes healthy, or else fall back",
		Long: `A disk runs this at every boot, and once a week. On a root that has passed its trial,
it verifies both slots and the kernel images, and repairs what it has a sound copy of.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err != nil {
				return err
			}
			o := slot.Options{Host: h, Stepf: con.Stepf, Warnf: con.Warnf}
			if err := slot.Try(cmd.Context(), o); err != nil {
				return err
			}
			// The node boots as it did, so this is no reason to fail the unit and run it again.
			if err := slot.UpdateLoader(cmd.Context(), o); err != nil && cmd.Context().Err() == nil {
				con.Warnf("the boot loader is not updated: %v", err)
			}
			return nil
		},
	})
}
