// Package cmdutil holds what bundler and bundler-node share on the command line: the
// console, common flags, the verify and version commands, and exit codes.
package cmdutil

import (
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/progress"
)

const (
	exitOther        = 1
	exitInput        = 2
	exitVerification = 3
	exitNetwork      = 4
	exitInterrupted  = 130
)

const exitHelp = `

Exit codes:
  0    success
  1    any other failure
  2    bad input or usage
  3    failed verification
  4    network failure
  130  interrupted`

// Run runs the command in args, which lack the program's name, and returns its exit code.
func Run(ctx context.Context, newRoot func(*Console) *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	con := &Console{Reporter: progress.New(stderr), Stdin: stdin, Stdout: stdout, Stderr: stderr}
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
		if unfinished, ok := errors.AsType[failure.Unfinished](err); ok {
			con.Stepf("%s", unfinished.Remedy)
		}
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

// Group is a heading in the help, with its commands. One with no title comes last.
type Group struct {
	Title    string
	Commands []*cobra.Command
}

// NewRoot returns a program's top command.
func NewRoot(con *Console, name, help string, groups ...Group) *cobra.Command {
	root := &cobra.Command{
		Use:           name,
		Long:          help + exitHelp,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// cobra would check this next, and its error has no kind.
			if err := cmd.ValidateFlagGroups(); err != nil {
				return failure.Input.Mark(err)
			}
			return applyVariables(cmd.Flags())
		},
	}
	root.SetOut(con.Stdout)
	root.SetErr(con.Stderr)
	root.SetFlagErrorFunc(flagError)
	for _, group := range groups {
		if group.Title != "" {
			root.AddGroup(&cobra.Group{ID: group.Title, Title: group.Title})
		}
		for _, cmd := range group.Commands {
			cmd.GroupID = group.Title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(newVersion(con))
	addBuiltins(root)
	requireSubcommands(root)
	addVersionFlag(con, root)
	return root
}
