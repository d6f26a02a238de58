package cli

import (
	"bytes"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/profile"
)

func newSchema(con *cmdutil.Console) *cobra.Command {
	var site bool
	cmd := cmdutil.AddJSON(&cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a profile or a site, for editors",
		Example: "  bundler schema > profile.schema.json\n  bundler schema --site > site.schema.json",
		Args:    cmdutil.Takes(),
		RunE: func(*cobra.Command, []string) error {
			describe := profile.Schema
			if site {
				describe = profile.SiteSchema
			}
			schema, err := describe()
			if err != nil {
				return err
			}
			if con.JSON {
				return cmdutil.PrintJSON(con, json.RawMessage(schema))
			}
			return con.Resultf("%s", bytes.TrimSpace(schema))
		},
	})
	cmd.Flags().BoolVar(&site, "site", false, "print the schema of a site")
	return cmd
}
