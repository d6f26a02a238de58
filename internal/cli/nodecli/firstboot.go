package nodecli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
)

func newFirstBoot(con *cmdutil.Console) *cobra.Command {
	var flags switchFlags
	var role, tokenFile string
	o := firstboot.Options{Stepf: con.Stepf, Warnf: con.Warnf}
	cmd := &cobra.Command{
		Use:   "first-boot",
		Short: "Set up a node that runs from a disk, or put it right",
		Long: `Give this node its name and address, apply the bundle in its read-only root, and
start RKE2. A disk does this at every boot. Run it yourself to give a node the
name, role or token that it lacks, to release a server that has lost its etcd
data, or to repair its files.`,
		Example: "  bundler-node first-boot --node w1 --token-file token",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Host, err = flags.root.open(); err != nil {
				return err
			}
			o.Start, o.Reconfigure = flags.start(), flags.reconfigure
			if o.Role, err = ParseRole(role); err != nil {
				return err
			}
			if cmd.Flags().Changed("token-file") {
				if o.Token, err = ReadToken(tokenFile, con.Stdin); err != nil {
					return err
				}
			}
			o.Arrive = func(ctx context.Context) error {
				return slot.Arrive(ctx, slot.Options{Host: o.Host, Stepf: o.Stepf, Warnf: o.Warnf})
			}
			plan, err := firstboot.FirstBoot(cmd.Context(), o)
			if err != nil {
				return err
			}
			// RKE2 has been restarted by now, or has yet to start.
			plan.Restart = false
			return flags.report(con, cmd, plan, generation.Options{Host: o.Host})
		},
	}
	cmd.Flags().StringVar(&o.Node, "node", "", "this machine's `NAME` in cluster.nodes; default: as flashed, or found by MAC")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the cluster's join token from `FILE`, or - for standard input")
	cmd.Flags().BoolVar(&o.AtBoot, "at-boot", false, "leave the network and RKE2 for systemd to start, and repair nothing, as a node does when it boots")
	cmd.Flags().StringVar(&role, "role", "", RoleHelp)
	flags.root.register(cmd.Flags())
	flags.registerReconfigure(cmd)
	flags.registerStart(cmd)
	return cmd
}
