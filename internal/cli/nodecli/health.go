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
	var upgraded, asJSON bool
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Succeed if this node is Ready and, on a server, the add-ons run",
		Long: `Succeed if RKE2 is up, and the cluster has this node as Ready, in this boot and at
the active version. On a disk, the running root must also be past its trial. On a
server, each add-on must be deployed at the bundle's revision, with its workloads
available. Otherwise name the add-on, the object and the cause.`,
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
			if asJSON {
				return cmp.Or(cmdutil.PrintJSON(con, report), err)
			}
			warnAboutAddons(con, report)
			if err == nil {
				_, err = fmt.Fprintln(con.Stdout, "healthy")
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&o.Wait, "wait", 0, "keep looking for this `DURATION`, such as 15m")
	cmd.Flags().BoolVar(&o.SinceSwitch, "since-switch", false, "excuse the add-ons that were unwell before this node's last switch")
	cmd.Flags().BoolVar(&upgraded, "upgraded", false, "on a disk, fail if the node fell back, or has yet to boot its new root")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// warnAboutAddons tells of the add-ons that need attention, although they do not fail the check.
func warnAboutAddons(con *cmdutil.Console, report health.Report) {
	for _, addon := range report.Addons {
		if addon.Excused {
			con.Warnf("%s; it was not known to be well before the last switch either", addon)
		} else if addon.Left && addon.Healthy {
			con.Warnf("add-on %s %s", addon.Name, leftNote)
		}
	}
}
