package nodecli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
)

func newActivate(con *cmdutil.Console) *cobra.Command {
	var o switchFlags
	var ifInterrupted bool
	cmd := &cobra.Command{
		Use:   "activate",
		Short: "Switch to the staged generation",
		Long: `Switch to the generation that ` + "`apply --stage`" + ` prepared, or finish an interrupted
switch. No bundle is needed. On a disk, make the next boot try the staged root.`,
		Example: "  bundler-node activate --peers peers.json",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := o.options(con)
			if err != nil {
				return err
			}
			if ifInterrupted {
				plan, err := generation.FinishInterrupted(cmd.Context(), options)
				if plan == nil || err != nil {
					return err
				}
				return o.report(con, cmd, *plan, options)
			}
			return o.switchNode(con, cmd, options, generation.Activate, slot.Activate)
		},
	}
	o.register(cmd.Flags())
	o.registerPeers(cmd.Flags())
	o.registerReboot(cmd.Flags())
	o.registerReconfigure(cmd)
	o.registerWayBack(cmd)
	cmd.Flags().BoolVar(&ifInterrupted, "if-interrupted", false, "only finish an interrupted switch, as a node does at boot")
	return cmd
}

func newRollback(con *cmdutil.Console) *cobra.Command {
	var o switchFlags
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the previous generation",
		Long: `Switch back to the previous generation. No bundle is needed. On a disk, undo the last
change: go back to the previous site file, or make the next boot start the previous root.

Going back a Kubernetes minor version means restoring etcd, which loses every
change to the cluster since the upgrade. Stop RKE2 on every server, then run this
with --restore-etcd on one of them and with --rejoin on the others.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := o.options(con)
			if err != nil {
				return err
			}
			return o.switchNode(con, cmd, options, generation.Rollback, slot.Rollback)
		},
	}
	o.register(cmd.Flags())
	o.registerReboot(cmd.Flags())
	o.registerReconfigure(cmd)
	o.registerWayBack(cmd)
	return cmd
}

// switchNode runs onHost or onDisk, whichever suits the node, and prints the plan.
func (s *switchFlags) switchNode(con *cmdutil.Console, cmd *cobra.Command, o generation.Options,
	onHost func(context.Context, generation.Options) (generation.Plan, error),
	onDisk func(context.Context, slot.Options) (slot.Plan, error),
) error {
	if generation.OnDisk(o.Host) {
		plan, err := onDisk(cmd.Context(), s.slotOptions(o))
		if err != nil {
			return err
		}
		return s.reportSlots(con, plan)
	}
	plan, err := onHost(cmd.Context(), o)
	if err != nil {
		return err
	}
	return s.report(con, cmd, plan, o)
}
