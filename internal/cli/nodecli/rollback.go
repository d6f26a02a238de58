package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/node"
	"github.com/bundler/bundler/internal/slot"
)

func newRollback(con *shell.Console) *cobra.Command {
	var o switchFlags
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Go back to the previous generation",
		Long: `Switch back to the previous generation. It needs no bundle. On a disk, have the
next boot start the previous root.

On a server, going back a minor version also restores the etcd snapshot from
before the upgrade, so every change to the cluster since then is lost. See the
plan first with --dry-run.`,
		Args: shell.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := o.options(con)
			if err != nil {
				return err
			}
			if node.OnDisk(options.Host) {
				return o.changeRoot(cmd.Context(), con, options, slot.Rollback)
			}
			plan, err := node.Rollback(cmd.Context(), options)
			if err != nil {
				return err
			}
			return o.report(con, cmd, plan, options)
		},
	}
	o.register(cmd.Flags())
	o.registerReboot(cmd.Flags())
	return cmd
}
