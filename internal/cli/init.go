package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/profile"
)

func newInit(con *console) *cobra.Command {
	return &cobra.Command{
		Use:     "init",
		Short:   "Print a commented starter profile",
		Example: "  bundler init > edge.yaml",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, "init prints the profile and takes no arguments; save it with `bundler init > edge.yaml`")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(con.stdout, profile.Starter())
			return err
		},
	}
}
