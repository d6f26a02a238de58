package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
)

func newAdmit(con *cmdutil.Console) *cobra.Command {
	var flags switchFlags
	cmd := &cobra.Command{
		Use:   "admit",
		Short: "Check that this server may start RKE2",
		Long: `RKE2's unit runs this before each start of a server, and goes on only if it
succeeds. A server that has lost its etcd data is held back. One that has never had
any asks the join address and the other servers, and joins if one answers.

Run it yourself, with a flag, to release a server that is held back.`,
		Example: "  bundler-node admit --join",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options(con)
			if err != nil {
				return err
			}
			return generation.Admit(cmd.Context(), options)
		},
	}
	flags.root.register(cmd.Flags())
	flags.registerStart(cmd)
	return cmd
}
