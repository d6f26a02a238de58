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
		Long: `RKE2's unit runs this before each start of a server, and goes on only if it
succeeds. A server that has lost its etcd data is held back. One that has never had
any asks the join address and the other servers, and joins if one answers.

Run it yourself, with a flag, to release a server that is held back.`,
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
	return cmd
}

func newKeep(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "keep",
		Short: "Keep the images and the add-ons as the bundle has them",
		Long: `Run until stopped, as ` + host.KeeperUnit + ` does on every node. Each time that RKE2
starts, import or pin the images that containerd does not have as the bundle does.
On a server, also have Helm run again for a chart whose install or upgrade failed.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err == nil {
				keeper.Run(cmd.Context(), h, con.Stepf)
			}
			return err
		},
	}
}

func newTrial(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "trial",
		Short: "Keep a new root if the node gets healthy, or else fall back",
		Long:  "A disk runs this at every boot. On a root that is marked good, it does nothing.",
		Args:  cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err != nil {
				return err
			}
			return slot.Try(cmd.Context(), slot.Options{Host: h, Stepf: con.Stepf, Warnf: con.Warnf})
		},
	}
}
