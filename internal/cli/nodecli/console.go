package nodecli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/console"
	"github.com/bundler/bundler/internal/node/host"
)

func newConsole(con *cmdutil.Console) *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Show this node's name, addresses, MACs and state",
		Long:  "Print the lines that a disk shows above its login prompt. A disk runs this with --watch.",
		Args:  cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			switch {
			case err != nil:
				return err
			case watch:
				return console.Watch(cmd.Context(), h)
			case con.JSON:
				return cmdutil.PrintJSON(con, console.Read(cmd.Context(), h))
			}
			_, err = fmt.Fprint(con.Stdout, console.Read(cmd.Context(), h).Text())
			return err
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "print nothing, and keep the lines above each login prompt current until stopped")
	return cmdutil.AddJSON(cmd)
}
