package nodecli

import (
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
		Long: `Switch to the generation that ` + "`apply --stage`" + ` left, or finish a switch that was cut
short. It needs no bundle. On a disk, have the next boot try the staged root.`,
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
			if generation.OnDisk(options.Host) {
				return o.changeRoot(cmd.Context(), con, options, slot.Activate)
			}
			plan, err := generation.Activate(cmd.Context(), options)
			if err != nil {
				return err
			}
			return o.report(con, cmd, plan, options)
		},
	}
	o.register(cmd.Flags())
	o.registerPeers(cmd.Flags())
	o.registerReboot(cmd.Flags())
	o.registerReconfigure(cmd)
	o.registerWayBack(cmd)
	cmd.Flags().BoolVar(&ifInterrupted, "if-interrupted", false, "only finish a switch that was cut short, as a node does when it boots")
	return cmd
}
