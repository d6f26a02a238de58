package nodecli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/node"
)

func newStatus(con *shell.Console) *cobra.Command {
	var root rootFlag
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is active on this node, and what has drifted",
		Args:  shell.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := root.open()
			if err != nil {
				return err
			}
			if _, err := os.Stat(h.Root); err != nil {
				return failure.Input.Errorf("--root %s does not exist; give the folder that holds the node's etc and var", root)
			}
			status, err := node.ReadStatus(cmd.Context(), h)
			if err != nil {
				return err
			}
			if asJSON {
				return shell.PrintJSON(con, status)
			}
			return con.Table(statusRows(status))
		},
	}
	root.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func statusRows(status node.Status) [][]string {
	rows := [][]string{{"active", "nothing has been applied"}}
	if status.Digest != "" {
		rows = [][]string{{"active", describe(status.Summary)}, {"digest", string(status.Digest)}, {"node", identity(status.Summary)}}
	}
	if status.Previous != nil {
		rows = append(rows, []string{"previous", describe(*status.Previous)})
	}
	if status.Staged != nil {
		rows = append(rows, []string{"staged", describe(*status.Staged)})
	}
	if status.Interrupted != nil {
		rows = append(rows, []string{"interrupted", "on the way to " + describe(*status.Interrupted) + "; `activate` finishes it"})
	}
	for _, drift := range status.Drift {
		label := "drift"
		if drift.Expected {
			label = "expected"
		}
		rows = append(rows, []string{label, drift.Path + ": " + drift.Problem})
	}
	if status.Digest != "" && len(status.Drift) == 0 {
		rows = append(rows, []string{"drift", "none"})
	}
	return rows
}
