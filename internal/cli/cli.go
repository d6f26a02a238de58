// Package cli is bundler's command line: flags, the wiring of the stages, and exit codes.
package cli

import (
	"context"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/progress"
)

const (
	exitOther        = 1
	exitInput        = 2
	exitVerification = 3
	exitNetwork      = 4
	exitInterrupted  = 130
)

const rootHelp = `bundler turns a profile into a signed, reproducible bundle that installs RKE2 at
a site with no internet.

  bundler init > edge.yaml
  bundler build edge.yaml

Exit codes:
  0    success
  1    any other failure
  2    bad input or usage
  3    failed verification
  4    network failure
  130  interrupted`

// Main runs the command in args, which lack the program's name, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	con := &console{Reporter: progress.New(stderr), stdin: stdin, stdout: stdout, stderr: stderr}
	root := newRoot(con)
	// Given nil, cobra would read os.Args.
	root.SetArgs(append([]string{}, args...))
	err := root.ExecuteContext(ctx)
	con.Close()
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		con.Stepf("interrupted")
		return exitInterrupted
	}
	prefix := "error: "
	if positioned.MatchString(err.Error()) {
		prefix = ""
	}
	con.Stepf("%s%v", prefix, err)
	return exitCode(err)
}

// positioned matches file:line:column, which editors recognise only at the start of a line.
var positioned = regexp.MustCompile(`^[^:\n]+:\d+:\d+: `)

func exitCode(err error) int {
	switch kind, _ := failure.KindOf(err); kind {
	case failure.Input:
		return exitInput
	case failure.Verification:
		return exitVerification
	case failure.Network:
		return exitNetwork
	}
	return exitOther
}

func newRoot(con *console) *cobra.Command {
	root := &cobra.Command{
		Use:               "bundler",
		Long:              rootHelp,
		Version:           programVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyVariables(cmd.Flags()) },
	}
	root.SetOut(con.stdout)
	root.SetErr(con.stderr)
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(flagError)

	addGroup(root, "Profiles:", newInit(con), newValidate(con), newSchema(con), newLock(con), newImages(con), newBuild(con))
	addGroup(root, "Bundles:", newVerify(con), newInspect(con), newExtract(con), newPush(con), newPull(con))
	addGroup(root, "Keys:", newKeygen(con), newSign(con))
	root.AddCommand(newCache(con), newVersion(con))
	addBuiltins(root)
	requireSubcommands(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
