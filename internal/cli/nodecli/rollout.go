package nodecli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/rollout"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

const (
	// hostMount is where system-upgrade-controller mounts the node's root in a Job.
	hostMount    = "/host"
	waitInterval = 10 * time.Second
)

func newRollout(con *cmdutil.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Run one step of a rollout; the Jobs of `bundler plans` call this",
	}
	for _, step := range []*cobra.Command{newRolloutStage(con), newRolloutWait(con), newRolloutActivate(con)} {
		cmd.AddCommand(cmdutil.AddJSON(step))
	}
	return cmd
}

func newRolloutStage(con *cmdutil.Console) *cobra.Command {
	var keys cmdutil.PublicKeyFlag
	var retry bool
	cmd := &cobra.Command{
		Use:   "stage",
		Short: "Stage this image's bundle, update or site file on the node mounted at " + hostMount,
		Args:  cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			node, err := rollout.OpenNode(cmd.Context(), hostMount, "/", con.Stderr, con.Stepf)
			if err != nil {
				return err
			}
			return node.Stage(cmd.Context(), keys, retry)
		},
	}
	keys.Register(cmd.Flags())
	cmd.Flags().BoolVar(&retry, "retry", false, "stage the update even if this disk has fallen back from it")
	return cmd
}

func newRolloutWait(con *cmdutil.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ROLE --id VERSION",
		Short: "Wait until a node with this ROLE, server, control-plane or agent, may activate",
		Args:  cmdutil.Takes("ROLE"),
	}
	split := cmd.Flags().Bool("split-servers", false, "the Plans switch the servers that run etcd first, and then those with the ROLE control-plane")
	requireID(cmd, func(args []string, id string) error {
		tier := rolloutspec.Tier(args[0])
		if !slices.Contains(rolloutspec.Tiers, tier) || tier == rolloutspec.ControlPlane && !*split {
			return cmdutil.UsageError(cmd, "ROLE is %q; choose server or agent or, with --split-servers, control-plane", tier)
		}
		cluster, err := rollout.NewAPIClient(rollout.AccountDir)
		if err != nil {
			return err
		}
		return cluster.Wait(cmd.Context(), rollout.Turn{Rollout: id, Tier: tier, Split: *split}, waitInterval, con.Stepf)
	})
	return cmd
}

func newRolloutActivate(con *cmdutil.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "activate --id VERSION",
		Short: "Activate what is staged on the node mounted at " + hostMount + ", and wait until it is healthy",
		Args:  cmdutil.Takes(),
	}
	patience := cmd.Flags().Duration("wait", rolloutspec.DefaultPatience, "fail if the node is not healthy within `DURATION`")
	drain := cmd.Flags().Bool("drain", false, "drain the node first if RKE2 or the machine must restart, and uncordon it once it is healthy")
	force := cmd.Flags().Bool("force-drain", false, "like --drain, but also delete pods that have no controller")
	requireID(cmd, func(_ []string, id string) error {
		node, err := rollout.OpenNode(cmd.Context(), hostMount, "/", con.Stderr, con.Stepf)
		if err != nil {
			return err
		}
		activation := rollout.Activation{Rollout: id, Patience: *patience}
		if *drain || *force {
			if activation.Drainer, err = rollout.OpenDrainer(hostMount, *force, con.Stderr, con.Stepf); err != nil {
				return err
			}
		}
		return node.Activate(cmd.Context(), activation)
	})
	return cmd
}

// requireID adds the required --id flag to cmd, and passes its value to run.
func requireID(cmd *cobra.Command, run func(args []string, rollout string) error) {
	rollout := cmd.Flags().String("id", "", "the `VERSION` of the Plans")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *rollout == "" {
			return cmdutil.UsageError(cmd, "missing --id: give the version of the Plans")
		}
		return run(args, *rollout)
	}
}
