package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
)

func newRollback(con *cmdutil.Console) *cobra.Command {
	var o switchFlags
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the previous generation",
		Long: `Switch back to the previous generation. It needs no bundle. On a disk, have the
next boot start the previous root.

A server that goes back a minor version cannot keep etcd as it is. Stop RKE2 on
every server. Then pass --restore-etcd on one, which loses every change to the
cluster since the upgrade, and --rejoin on the others.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := o.options(con)
			if err != nil {
				return err
			}
			if generation.OnDisk(options.Host) {
				return o.changeRoot(cmd.Context(), con, options, slot.Rollback)
			}
			plan, err := generation.Rollback(cmd.Context(), options)
			if err != nil {
				return err
			}
			return o.report(con, cmd, plan, options)
		},
	}
	o.register(cmd.Flags())
	o.registerReboot(cmd.Flags())
	o.registerReconfigure(cmd)
	o.registerWayBack(cmd)
	return cmd
}
