package cmdutil

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/base/failure"
)

// UsageError is an error about arguments, with the command's usage.
func UsageError(cmd *cobra.Command, format string, args ...any) error {
	return failure.Input.Errorf("%s\nusage: %s\nsee `%s --help`", fmt.Sprintf(format, args...), cmd.UseLine(), cmd.CommandPath())
}

func flagError(cmd *cobra.Command, err error) error {
	// pflag would quote the whole word, and -mirror=FROM=TO may hold a password.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		name, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		if cmd.Flags().Lookup(name) != nil {
			return UsageError(cmd, "write --%s, with two dashes", name)
		}
		return UsageError(cmd, "unknown flag: -%s", name)
	}
	return UsageError(cmd, "%v", err)
}

// Takes demands one argument for each name. Its errors quote no argument, since a stray one may be a secret.
func Takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return UsageError(cmd, "missing %s", strings.Join(names[len(args):], " and "))
		case len(args) > len(names):
			return UsageError(cmd, "too many arguments: want %d, got %d", len(names), len(args))
		}
		for i, arg := range args {
			if arg == "" {
				return UsageError(cmd, "%s is empty", names[i])
			}
		}
		return nil
	}
}

// addBuiltins adds cobra's own commands, with usage errors that are like ours.
func addBuiltins(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.Args = Takes()
			}
		case "help":
			AddJSON(cmd)
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if parent, rest, _ := root.Find(args); len(rest) > 0 && parent.HasSubCommands() {
					return parent.RunE(parent, rest)
				}
				return nil
			}
		}
	}
}

// diskCommands are the commands for people that only bundler-node has.
var diskCommands = []string{"upgrade", "health", "first-boot"}

// requireSubcommands makes a missing or unknown command an error. Left alone, cobra prints help and succeeds.
func requireSubcommands(parent *cobra.Command) {
	if !parent.HasSubCommands() {
		return
	}
	var names []string
	for _, child := range parent.Commands() {
		names = append(names, child.Name())
		requireSubcommands(child)
	}
	// Knowing that --json takes no value, cobra also finds a command that follows it.
	AddJSON(parent)
	parent.Args = cobra.ArbitraryArgs
	parent.SuggestionsMinimumDistance = 2
	parent.DisableFlagsInUseLine = true
	// For a misspelt command, report the command and not its flags.
	parent.FParseErrWhitelist.UnknownFlags = true
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return failure.Input.Errorf("missing a command\n\n%s", cmd.UsageString())
		}
		if !cmd.HasParent() && slices.Contains(diskCommands, args[0]) {
			return failure.Input.Errorf("%s is a command of bundler-node, which is on every disk; run it on the node", args[0])
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) == 1 {
			return failure.Input.Errorf("unknown command %q; did you mean %s?", args[0], near[0])
		}
		return failure.Input.Errorf("unknown command %q; choose from %s, and put flags after it", args[0], strings.Join(names, ", "))
	}
}
