package nodecli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/password"
)

func newFirstBoot(con *cmdutil.Console) *cobra.Command {
	var o applyOptions
	var atBoot bool
	var passwordFile string
	cmd := &cobra.Command{
		Use:   "first-boot",
		Short: "Set up or repair a node that runs from a disk",
		Long: `Set this node's name and address, apply the bundle in its read-only root, and start
RKE2. A disk runs this at every boot. Run it yourself to supply a missing name, role,
token, site file or secret, to set the console password, to release a server that has
lost its etcd data, or to repair files. A site file is verified with the root's keys,
or with --key if given.`,
		Example: "  bundler-node first-boot --node w1 --token-file token\n  bundler-node first-boot --site berlin.site --secrets secrets --node s1",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := o.nodeOptions(con, cmd)
			if err != nil {
				return err
			}
			var hash password.Hash
			if cmd.Flags().Changed("password-file") {
				if hash, err = ReadPassword(passwordFile, o.tokenFile, con.Stdin); err != nil {
					return err
				}
			}
			plan, err := o.onDisk(cmd.Context(), options, hash, atBoot)
			if err != nil {
				return err
			}
			// First boot has already restarted RKE2, or leaves it to systemd, so no restart is announced.
			plan.Restart = plan.Restart && o.json
			return o.report(con, cmd, plan, generation.Options{Host: options.Host})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.node, "node", "", "this machine's `NAME` in cluster.nodes; default: the name given to flash, or matched by MAC address")
	flags.StringVar(&o.tokenFile, "token-file", "", "read the cluster's join token from `FILE`, or - for standard input")
	flags.StringVar(&passwordFile, "password-file", "", PasswordHelp)
	flags.BoolVar(&atBoot, "at-boot", false, "run as at boot: repair nothing, and let systemd start the network and RKE2")
	flags.StringVar(&o.role, "role", "", RoleHelp)
	o.site.Register(flags, "the node's site `FILE`; default: the one that the node has, or was flashed with")
	o.secrets.Register(flags)
	o.keys.Register(flags)
	flags.BoolVar(&o.allowOlder, "allow-older", false, "accept an older site file")
	flags.BoolVar(&o.json, "json", false, "print the plan as JSON")
	o.root.register(flags)
	o.registerReconfigure(cmd)
	o.registerStart(cmd)
	return cmd
}

// onDisk is first-boot, and also apply without a bundle on a disk.
func (o *applyOptions) onDisk(ctx context.Context, g generation.Options, hash password.Hash, atBoot bool) (_ generation.Plan, err error) {
	options := firstboot.Options{
		Host: g.Host, Node: g.Node, Role: g.Role, Token: g.Token, Site: g.Site, Secrets: g.Secrets, Start: g.Start, Peers: g.Peers,
		Reconfigure: g.Reconfigure, AllowOlder: g.AllowOlder, DryRun: g.DryRun, StageOnly: g.StageOnly, NoStart: g.NoStart,
		Password: hash, AtBoot: atBoot, Stepf: g.Stepf, Warnf: g.Warnf,
	}
	if len(o.keys) > 0 {
		if options.Keys, err = o.keys.Load(ctx); err != nil {
			return generation.Plan{}, err
		}
	}
	if g.Site != nil || g.Secrets != nil {
		return slot.Renew(ctx, options)
	}
	options.Arrive = func(ctx context.Context) error {
		return slot.Arrive(ctx, slot.Options{Host: g.Host, Stepf: g.Stepf, Warnf: g.Warnf})
	}
	return firstboot.FirstBoot(ctx, options)
}

// renewDisk applies a site file or secrets to the root that a disk runs.
func (o *applyOptions) renewDisk(con *cmdutil.Console, cmd *cobra.Command, options generation.Options) error {
	plan, err := o.onDisk(cmd.Context(), options, "", false)
	if err != nil {
		return err
	}
	return o.report(con, cmd, plan, options)
}
