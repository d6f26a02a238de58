package nodecli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/slot"
)

type upgradeOptions struct {
	switchFlags
	keys                     cmdutil.PublicKeyFlag
	bases                    cmdutil.BaseFlag
	stage, allowOlder, retry bool
	network                  cmdutil.NetworkFlags
}

func newUpgrade(con *cmdutil.Console) *cobra.Command {
	var o upgradeOptions
	cmd := &cobra.Command{
		Use:   "upgrade UPDATE",
		Short: "Install an update on a node that runs from a disk",
		Long: `Verify the update with the keys in the running root, write it to the idle slot and
read it back. The next boot tries it, and falls back unless the node gets healthy.
If a run is cut short, run it again. A delta is joined with the running root.

UPDATE is DIR/update from a build with a disk format, a file from export, or a
reference that starts with a registry's host. --key replaces the root's keys.`,
		Example: "  bundler-node upgrade /media/usb/edge-update.tar --reboot\n  bundler-node upgrade registry.example.com/edge:v2-update --stage",
		Args:    cmdutil.Takes("UPDATE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	flags := cmd.Flags()
	o.keys.Register(flags)
	o.bases.Register(flags)
	flags.BoolVar(&o.stage, "stage", false, "write the slot and give RKE2 the new images, and leave the boot entry to the activate command")
	flags.BoolVar(&o.allowOlder, "allow-older", false, "accept an older RKE2, chart or os.version, or an update that this node has moved on from")
	flags.BoolVar(&o.retry, "retry", false, "accept an update that this node has fallen back from")
	o.registerPlan(flags)
	o.registerPeers(flags)
	o.registerReboot(flags)
	o.registerReconfigure(cmd)
	o.registerWayBack(cmd)
	o.network.Register(flags)
	o.network.RegisterOffline()
	cmd.MarkFlagsMutuallyExclusive("stage", "reboot")
	return cmd
}

func (o *upgradeOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	common, err := o.options(con)
	if err != nil {
		return err
	}
	options := o.slotOptions(common)
	options.StageOnly, options.AllowOlder, options.Retry = o.stage, o.allowOlder, o.retry
	if len(o.keys) > 0 {
		if options.Keys, err = o.keys.Load(ctx); err != nil {
			return err
		}
	}
	a, err := cmdutil.OpenUpdate(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	u, err := a.Update()
	if err != nil {
		return err
	}
	if err := o.bases.Join(ctx, con, &o.network, a); err != nil {
		return err
	}
	_, options.Remote = a.Source.(*registry.Repository)
	plan, err := slot.Upgrade(ctx, u, options)
	if err != nil {
		return err
	}
	return o.reportSlots(con, plan)
}
