package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/profile"
)

func newSchema(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a profile, for editors",
		Example: "  bundler schema > profile.schema.json",
		Args:    cmdutil.Takes(),
		RunE: func(*cobra.Command, []string) error {
			schema, err := profile.Schema()
			if err != nil {
				return err
			}
			return con.Resultf("%s", bytes.TrimSpace(schema))
		},
	}
}
