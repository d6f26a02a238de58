// Package cli is bundler's command line. It and the packages below it hold flags, prompts and printing.
// What a command does belongs in build, ship, artifact or node, where other callers can reach it.
package cli

import (
	"context"
	"io"
	"log"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/cli/nodecli"
)

const rootHelp = `bundler turns a profile into a signed, reproducible bundle that installs RKE2 at
a site with no internet.

  bundler init > edge.yaml
  bundler build edge.yaml`

// Main runs the command in args, which lack the program's name, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// Helm prints warnings to the standard logger, and has no option to turn them off.
	log.SetOutput(io.Discard)
	return cmdutil.Run(ctx, newRoot, args, stdin, stdout, stderr)
}

// NewRoot returns the tree of commands, from which the manual's reference is generated.
func NewRoot() *cobra.Command { return newRoot(&cmdutil.Console{}) }

func newRoot(con *cmdutil.Console) *cobra.Command {
	group := func(title string, commands ...*cobra.Command) cmdutil.Group {
		return cmdutil.Group{Title: title, Commands: commands}
	}
	return cmdutil.NewRoot(con, "bundler", rootHelp,
		group("Profiles:", newInit(con), newValidate(con), newSchema(con), newLock(con), newOutdated(con), newImages(con), newBuild(con)),
		group("Bundles:", cmdutil.NewVerify(con), newInspect(con), newSBOM(con), newDiff(con), newExtract(con), newPush(con), newPull(con)),
		group("Crossing the gap:", newExport(con), newImport(con), newServe(con)),
		group("Disks:", newFlash(con), newNetboot(con)),
		group("Nodes:", nodecli.Commands(con)...),
		group("Fleets:", newPlans(con)),
		group("Keys:", newKeygen(con), newSign(con)),
		group("", newCache(con)),
	)
}
