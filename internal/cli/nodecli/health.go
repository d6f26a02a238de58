package nodecli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/health"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
)

func newHealth(con *cmdutil.Console) *cobra.Command {
	var o health.Options
	var upgraded bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that this node is Ready and, on a server, that the add-ons run",
		Long: `Check that RKE2 is running, and that this node has become Ready since it booted, at
the active version. On a disk, the running root must also have passed its trial. On
a server, each add-on must be deployed at the bundle's revision, with its workloads
available. A failure names the add-on, the object and the cause.`,
		Example: "  bundler-node health --wait 15m",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err != nil {
				return err
			}
			report := health.Check(cmd.Context(), h, o)
			if !report.Healthy {
				err = fmt.Errorf("this node is not healthy: %w", cmp.Or(report.Err(), cmd.Context().Err()))
			} else if upgraded {
				if err = slot.Upgraded(cmd.Context(), h); err != nil {
					report.Healthy, report.Problem = false, err.Error()
				}
			}
			if con.JSON {
				return cmp.Or(cmdutil.PrintJSON(con, report), err)
			}
			warnAboutAddons(con, report)
			if err == nil {
				_, err = fmt.Fprintln(con.Stdout, "healthy")
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&o.Wait, "wait", 0, "wait up to `DURATION`, such as 15m, for the node to become healthy")
	cmd.Flags().BoolVar(&o.SinceSwitch, "since-switch", false, "ignore the add-ons that were already unhealthy before this node's last switch")
	cmd.Flags().BoolVar(&upgraded, "upgraded", false, "on a disk, also fail if the node fell back or has not yet booted its new root")
	return cmdutil.AddJSON(cmd)
}

// warnAboutAddons reports the add-ons that need attention, although they do not fail the check.
func warnAboutAddons(con *cmdutil.Console, report health.Report) {
	for _, addon := range report.Addons {
		if addon.Excused {
			con.Warnf("%s; it was not known to be healthy before the last switch either", addon)
		} else if addon.Left && addon.Healthy {
			con.Warnf("add-on %s %s", addon.Name, leftNote)
		}
	}
}
