package nodecli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/reset"
)

func newReset(con *cmdutil.Console) *cobra.Command {
	var flags switchFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Return a node that runs from a disk to how it was flashed",
		Long: `Ask, then reboot and delete all of this node's data: etcd, its token and secrets, its
machine ID and SSH host keys, and every change to /etc. It keeps the running root,
its console password, and the name, role and site file that it was flashed with.
Drain and delete its Node first. Afterwards, give it a token and its secrets with
first-boot.`,
		Example: "  bundler-node reset\n  bundler-node reset --yes",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := flags.options(con)
			if err != nil {
				return err
			}
			plan, err := reset.Run(cmd.Context(), reset.Options{
				Host: o.Host, DryRun: o.DryRun, Stepf: o.Stepf, Warnf: o.Warnf,
				Confirm: func(plan reset.Plan) error {
					if yes {
						return nil
					}
					return confirmReset(cmd, con, plan)
				},
			})
			switch {
			case err != nil:
				return err
			case flags.dryRun:
				return cmdutil.PrintResult(con, plan, append(resetRows(plan), []string{"changes", "none, in a dry run"}))
			case !yes:
				// The question has shown the rest.
				return cmdutil.PrintResult(con, plan, [][]string{{"next", "the node reboots"}})
			}
			return cmdutil.PrintResult(con, plan, append(resetRows(plan), []string{"next", "the node reboots"}))
		},
	}
	flags.registerPlan(cmd.Flags())
	cmd.Flags().BoolVar(&yes, "yes", false, "delete this node's data without asking")
	return cmd
}

func confirmReset(cmd *cobra.Command, con *cmdutil.Console, plan reset.Plan) error {
	if !con.Interactive() {
		return failure.Input.Errorf("this would delete all the data of %s, and there is no terminal to ask on; pass --yes", plan.Node)
	}
	question := cmdutil.Console{Stdout: con.Stderr}
	if err := question.Table(resetRows(plan)); err != nil {
		return err
	}
	return con.Confirm(cmd.Context(), fmt.Sprintf("Delete all the data of %s, and reboot it?", plan.Node), plan.Node)
}

func resetRows(plan reset.Plan) [][]string {
	kept := []string{"the name and role that it was flashed with"}
	if plan.KeepsName {
		kept[0] = "its present name and role, since cluster.nodes no longer allows the flashed ones"
	}
	if plan.Site != nil {
		kept = append(kept, plan.Site.String())
	}
	if plan.Password {
		kept = append(kept, "the console password")
	}
	rows := [][]string{
		{"deletes", "all data, with etcd, the token, secrets, SSH host keys, the machine ID and changes to /etc"},
		{"root", plan.Root.String()},
		{"keeps", strings.Join(kept, "; ")},
	}
	rows = append(rows, resetVolumeRows(plan.Volumes)...)
	if plan.Held {
		return append(rows, []string{"afterwards", "it starts no cluster unasked; run `bundler-node first-boot --join --token-file FILE`, or with --new-cluster"})
	}
	return append(rows, []string{"afterwards", "a node that joins a cluster needs `bundler-node first-boot --token-file FILE`"})
}
