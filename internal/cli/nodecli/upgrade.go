package nodecli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/slot"
)

// upgradeMemory is where the garbage collector starts to work harder. Each step of an upgrade reads a kernel image into
// memory, and the node's pods should not have to make room for the copies that are no longer in use.
const upgradeMemory = 80 << 20

type upgradeOptions struct {
	switchFlags
	keys                     cmdutil.PublicKeyFlag
	bases                    cmdutil.BaseFlag
	site                     cmdutil.SiteFlag
	secrets                  cmdutil.SecretsFlag
	stage, allowOlder, retry bool
	newPolicyKey             bool
	network                  cmdutil.NetworkFlags
}

func newUpgrade(con *cmdutil.Console) *cobra.Command {
	var o upgradeOptions
	cmd := &cobra.Command{
		Use:   "upgrade UPDATE",
		Short: "Install an update on a node that runs from a disk",
		Long: `Verify the update with the running root's keys, or with --key if given. Write it to
the idle slot and read it back. The next boot tries the new root, and falls back
unless the node becomes healthy. If the command is interrupted, run it again.

UPDATE is DIR/update from a build with a disk format, a file from export, or a
registry reference. What a delta omits is taken from the running root. A patch is
applied to that root first, and needs space on the data partition while it is.

The node keeps its site file and secrets. Those given here take effect with the new
root, or at once if the node runs this update already.`,
		Example: "  bundler-node upgrade /media/usb/edge-update.tar --reboot\n  bundler-node upgrade registry.example.com/edge:v2-update --stage",
		Args:    cmdutil.Takes("UPDATE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	flags := cmd.Flags()
	o.keys.Register(flags)
	o.bases.Register(flags)
	o.site.Register(flags, "the site `FILE` for the new root; default: the one that the node has")
	o.secrets.Register(flags)
	flags.BoolVar(&o.stage, "stage", false, "only write the slot and stage the images; the activate command adds the boot entry")
	flags.BoolVar(&o.allowOlder, "allow-older", false, "accept an older RKE2, chart, site file or os.version, or an update that this node has already replaced")
	flags.BoolVar(&o.retry, "retry", false, "accept an update that this node has fallen back from")
	flags.BoolVar(&o.newPolicyKey, "new-policy-key", false, "on an encrypted node, trust the update's TPM policy key from now on")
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
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), upgradeMemory))
	common, err := o.options(con)
	if err != nil {
		return err
	}
	options := o.slotOptions(common)
	options.StageOnly, options.AllowOlder, options.Retry = o.stage, o.allowOlder, o.retry
	options.NewPolicyKey = o.newPolicyKey
	if len(o.keys) > 0 {
		if options.Keys, err = o.keys.Load(ctx); err != nil {
			return err
		}
	}
	if options.Site, err = o.site.Load(); err != nil {
		return err
	}
	if options.Secrets, err = o.secrets.Load(); err != nil {
		return err
	}
	a, err := artifact.OpenUpdate(ctx, arg, o.network.Connector(con))
	if err != nil {
		return err
	}
	u, err := a.Update()
	if err != nil {
		return err
	}
	if _, err := a.JoinBases(ctx, o.bases, o.network.Connector(con)); err != nil {
		return err
	}
	_, options.Remote = a.Source.(*registry.Repository)
	plan, err := slot.Upgrade(ctx, u, options)
	if err != nil {
		return err
	}
	return o.reportSlots(con, plan)
}
