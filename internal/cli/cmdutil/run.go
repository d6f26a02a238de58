// Package cmdutil holds what bundler and bundler-node share on the command line: the
// console, common flags, the verify and version commands, and exit codes.
package cmdutil

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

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
	var help strings.Builder
	root.SetOut(&help)
	cmd, err := root.ExecuteContextC(ctx)
	con.Close()
	con.JSON = hasJSONFlag(cmd) || err != nil && mentionsJSON(args)
	if err == nil {
		err = con.finish(help.String())
	}
	if err == nil {
		return 0
	}
	failed := con.reportError(err, ctx.Err() != nil)
	// The exit code must stay that of the first error, even if stdout cannot be written.
	_ = con.printDocument(&failed)
	return failed.ExitCode
}

// finish prints what a command that succeeded has left to print. help is what cobra itself wrote, if anything.
func (c *Console) finish(help string) error {
	if help == "" {
		return c.Flush()
	}
	if !c.JSON {
		_, err := io.WriteString(c.Stdout, help)
		return err
	}
	if err := PrintJSON(c, map[string]string{"help": help}); err != nil {
		return err
	}
	return c.Flush()
}

// reportError prints err to stderr, and returns the same facts for --json.
func (c *Console) reportError(err error, interrupted bool) errorReport {
	if interrupted {
		message := "interrupted"
		if unfinished, ok := errors.AsType[failure.Unfinished](err); ok {
			message += "\n" + unfinished.Remedy
		}
		c.Stepf("%s", message)
		return errorReport{message, "interrupted", exitInterrupted, []failure.Problem{{Message: message}}}
	}
	prefix := "error: "
	if positioned.MatchString(err.Error()) {
		prefix = ""
	}
	c.Stepf("%s%v", prefix, err)
	kind, code := classify(err)
	return errorReport{err.Error(), kind, code, failure.Problems(err)}
}

// positioned matches file:line:column, which editors recognise only at the start of a line.
var positioned = regexp.MustCompile(`^[^:\n]+:\d+:\d+: `)

func classify(err error) (name string, exitCode int) {
	switch kind, _ := failure.KindOf(err); kind {
	case failure.Input:
		return "input", exitInput
	case failure.Verification:
		return "verification", exitVerification
	case failure.Network:
		return "network", exitNetwork
	}
	return "other", exitOther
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
			con.JSON = hasJSONFlag(cmd)
			// cobra would check this next, and its error has no kind.
			if err := cmd.ValidateFlagGroups(); err != nil {
				return failure.Input.Mark(err)
			}
			return applyVariables(cmd.Flags())
		},
	}
	// The completion commands keep the writer that they find when they are added.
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
