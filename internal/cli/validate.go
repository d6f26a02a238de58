package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

func newValidate(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "validate PROFILE",
		Short: "Check a profile, without the network",
		Long:  "Check a profile and the local files that it names, and list every error with its\nline and column. Nothing is downloaded or written.",
		Args:  cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			prof, err := loadProfile(con, args[0])
			if err != nil {
				return err
			}
			if err := errors.Join(prof.CheckInstaller(), secret.Local(cmd.Context(), prof)); err != nil {
				return err
			}
			// Which release a channel stands for is not known here.
			if prof.RKE2.Channel == "" {
				warnOfRisks(con, prof, prof.RKE2.Version)
			}
			return con.Resultf("%s is valid", args[0])
		},
	}
}
