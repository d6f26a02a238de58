package cli

import (
	"bytes"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/profile"
)

func newSchema(con *cmdutil.Console) *cobra.Command {
	return cmdutil.AddJSON(&cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a profile, for editors",
		Example: "  bundler schema > profile.schema.json",
		Args:    cmdutil.Takes(),
		RunE: func(*cobra.Command, []string) error {
			schema, err := profile.Schema()
			if err != nil {
				return err
			}
			if con.JSON {
				return cmdutil.PrintJSON(con, json.RawMessage(schema))
			}
			return con.Resultf("%s", bytes.TrimSpace(schema))
		},
	})
}
