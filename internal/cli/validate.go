package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// validReport's JSON keys are a contract with scripts.
type validReport struct {
	Valid   bool     `json:"valid"`
	Profile string   `json:"profile"`
	Name    string   `json:"name,omitempty"`
	Sites   []string `json:"sites"`
}

func newValidate(con *cmdutil.Console) *cobra.Command {
	return cmdutil.AddJSON(&cobra.Command{
		Use:   "validate PROFILE",
		Short: "Check a profile and its sites, without the network",
		Long:  "Check a profile, its sites and the local files that they name, and list every\nerror with its line and column. Nothing is downloaded or written.",
		Args:  cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			valid, err := build.Validate(cmd.Context(), args[0], con.Reporter)
			switch {
			case con.JSON:
				report := validReport{Valid: err == nil, Profile: args[0], Name: valid.Name, Sites: append([]string{}, valid.Sites...)}
				return cmp.Or(cmdutil.PrintJSON(con, report), err)
			case err != nil:
				return err
			case len(valid.Sites) > 0:
				return con.Resultf("%s is valid, with %s", args[0], words.Count(len(valid.Sites), "site"))
			}
			return con.Resultf("%s is valid", args[0])
		},
	})
}
