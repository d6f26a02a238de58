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
		Short: "Set up or repair a node that runs from a disk",
		Long: `Set this node's name and address, apply the bundle in its read-only root, and start
RKE2. A disk runs this at every boot. Run it yourself to supply a missing name, role
or token, to release a server that has lost its etcd data, or to repair files.`,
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
			// First boot has already restarted RKE2, or leaves it to systemd, so no restart is announced.
			plan.Restart = false
			return flags.report(con, cmd, plan, generation.Options{Host: o.Host})
		},
	}
	cmd.Flags().StringVar(&o.Node, "node", "", "this machine's `NAME` in cluster.nodes; default: the name given to flash, or matched by MAC address")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "read the cluster's join token from `FILE`, or - for standard input")
	cmd.Flags().BoolVar(&o.AtBoot, "at-boot", false, "run as at boot: repair nothing, and let systemd start the network and RKE2")
	cmd.Flags().StringVar(&role, "role", "", RoleHelp)
	flags.root.register(cmd.Flags())
	flags.registerReconfigure(cmd)
	flags.registerStart(cmd)
	return cmd
}
