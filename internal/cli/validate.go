package cli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

func newValidate(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "validate PROFILE",
		Short: "Check a profile, without the network",
		Long:  "Check a profile and the local files that it names, and list every error with its\nline and column. Nothing is downloaded or written.",
		Args:  cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := build.Validate(cmd.Context(), args[0], con.Reporter); err != nil {
				return err
			}
			return con.Resultf("%s is valid", args[0])
		},
	}
}
