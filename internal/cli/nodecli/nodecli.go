// Package nodecli holds the commands of bundler-node. It must not import anything that builds bundles.
package nodecli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
)

const rootHelp = `bundler-node installs, upgrades and rolls back RKE2 on this machine from a signed
bundle, with no network.

  bundler-node apply /media/usb/edge --key release.pub --token-file token`

// Main runs the command in args, which excludes the program's name, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return cmdutil.Run(ctx, newRoot, args, stdin, stdout, stderr)
}

// NewRoot returns the tree of commands, from which the manual's reference is generated.
func NewRoot() *cobra.Command { return newRoot(&cmdutil.Console{}) }

func newRoot(con *cmdutil.Console) *cobra.Command {
	return cmdutil.NewRoot(con, "bundler-node", rootHelp, cmdutil.Group{Title: "Commands:", Commands: append(Commands(con), newUpgrade(con), newHealth(con), newReport(con), newRecoveryKey(con), newVolumes(con), newFirstBoot(con), newReset(con), newConsole(con), newTrial(con), newRollout(con), cmdutil.NewVerify(con))})
}

// Commands returns the node commands that bundler shares with bundler-node.
func Commands(con *cmdutil.Console) []*cobra.Command {
	return []*cobra.Command{newApply(con), newActivate(con), newRollback(con), newStatus(con), newKeep(con), newAdmit(con)}
}
