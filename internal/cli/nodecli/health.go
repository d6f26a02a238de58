package nodecli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/host"
	"github.com/bundler/bundler/internal/slot"
)

func newHealth(con *shell.Console) *cobra.Command {
	var wait time.Duration
	var upgraded bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Succeed if RKE2 is up and this node is Ready",
		Long: `Succeed if RKE2 is up, and the cluster has this node as Ready, in this boot and at
the active version. On a disk, the running root must also be past its trial.`,
		Example: "  bundler-node health --wait 15m",
		Args:    shell.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err != nil {
				return err
			}
			if err := slot.Health(cmd.Context(), h, wait); err != nil {
				return fmt.Errorf("this node is not healthy: %w", err)
			}
			if upgraded {
				if err := slot.Upgraded(cmd.Context(), h); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintln(con.Stdout, "healthy")
			return err
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep looking for this `DURATION`, such as 15m")
	cmd.Flags().BoolVar(&upgraded, "upgraded", false, "on a disk, fail if the node fell back, or has yet to boot its new root")
	return cmd
}

func newTrial(con *shell.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "trial",
		Short: "Keep a new root if the node gets healthy, or else fall back",
		Long:  "A disk runs this at every boot. On a root that is marked good, it does nothing.",
		Args:  shell.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err != nil {
				return err
			}
			return slot.Try(cmd.Context(), slot.Options{Host: h, Stepf: con.Stepf, Warnf: con.Warnf})
		},
	}
}
