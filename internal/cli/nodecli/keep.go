package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/keeper"
)

func newKeep(con *cmdutil.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "keep",
		Short: "Keep the images and the add-ons as the bundle has them",
		Long: `Run until stopped, as ` + host.KeeperUnit + ` does on every node. Each time that RKE2
starts, import or pin the images that containerd does not have as the bundle does.
On a server, also have Helm run again for a chart whose install or upgrade failed.`,
		Args: cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := host.Open("")
			if err == nil {
				keeper.Run(cmd.Context(), h, con.Stepf)
			}
			return err
		},
	}
}
