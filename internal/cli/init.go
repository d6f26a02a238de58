package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/profile"
)

func newInit(con *cmdutil.Console) *cobra.Command {
	return cmdutil.AddJSON(&cobra.Command{
		Use:     "init",
		Short:   "Print a commented starter profile",
		Example: "  bundler init > edge.yaml",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cmdutil.UsageError(cmd, "init prints the profile and takes no arguments; save it with `bundler init > edge.yaml`")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error {
			if con.JSON {
				return cmdutil.PrintJSON(con, map[string]string{"profile": profile.Starter()})
			}
			_, err := io.WriteString(con.Stdout, profile.Starter())
			return err
		},
	})
}
