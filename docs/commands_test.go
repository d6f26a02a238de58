package docs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/cli"
	"github.com/bundler/bundler/internal/cli/nodecli"
)

const commandsIntro = `# Commands

This page has the help text of every command of bundler and bundler-node. [Command-line conventions](cli.md) covers
bundle arguments, environment variables, exit codes and JSON output.
`

// sharedFrom is how many commands must have a flag for the page to describe it only once.
const sharedFrom = 7

func TestTheCommandsPageIsCurrent(t *testing.T) {
	checkGenerated(t, "reference/commands.md", commandsPage(cli.NewRoot(), nodecli.NewRoot()))
}

// command is one command, and the programs that have it.
type command struct {
	*cobra.Command
	programs []string
}

func commandsPage(roots ...*cobra.Command) string {
	commands := mergeCommands(roots)
	shared := sharedFlags(commands)

	var page strings.Builder
	page.WriteString(commandsIntro + tableHead("Command", "Program", "Purpose"))
	for _, cmd := range commands {
		anchor := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
		name := fmt.Sprintf("[%s](#%s)", verb(cmd.Command), anchor)
		page.WriteString(tableRow(name, strings.Join(cmd.programs, ", "), escape(cmd.Short)))
	}
	page.WriteString("\n## Shared flags\n" + flagTable(shared))
	for _, cmd := range commands {
		page.WriteString(commandSection(cmd, shared))
	}
	return page.String()
}

// mergeCommands lists each command once, under the first program that has it.
func mergeCommands(roots []*cobra.Command) []command {
	var all []command
	for _, root := range roots {
		for _, cmd := range descendants(root) {
			i := slices.IndexFunc(all, func(known command) bool { return verb(known.Command) == verb(cmd) })
			if i < 0 {
				all = append(all, command{cmd, []string{root.Name()}})
			} else {
				all[i].programs = append(all[i].programs, root.Name())
			}
		}
	}
	return all
}

// descendants leaves out help, and the completion command of each shell, whose long texts are cobra's.
func descendants(parent *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() && parent.Name() != "completion" {
			all = append(append(all, cmd), descendants(cmd)...)
		}
	}
	return all
}

func verb(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

func commandSection(cmd command, shared []flagDoc) string {
	text := fmt.Sprintf("\n## %s\n\n```text\n%s\n```\n", cmd.CommandPath(), usageLine(cmd.Command))
	text += helpText(cmd.Command)
	for _, program := range cmd.programs[1:] {
		text += fmt.Sprintf("\n`%s` has this command too.\n", program)
	}
	if cmd.Example != "" {
		example := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		text += "\n```sh\n" + example + "\n```\n"
	}
	var own []flagDoc
	var sharedNames []string
	for _, doc := range flagsOf(cmd.Command) {
		if slices.Contains(shared, doc) {
			sharedNames = append(sharedNames, "--"+doc.name)
		} else {
			own = append(own, doc)
		}
	}
	if len(own) > 0 {
		text += flagTable(own)
	}
	if len(sharedNames) > 0 {
		text += "\n[Shared flags](#shared-flags): " + codeList(sharedNames) + ".\n"
	}
	return text
}

func usageLine(cmd *cobra.Command) string {
	if !cmd.HasSubCommands() {
		return cmd.UseLine()
	}
	var names []string
	for _, child := range cmd.Commands() {
		names = append(names, child.Name())
	}
	return cmd.CommandPath() + " " + strings.Join(names, "|")
}

// helpText turns a command's help into paragraphs, and keeps the layout of those with indented lines.
func helpText(cmd *cobra.Command) string {
	help := strings.TrimSpace(cmd.Long)
	if help == "" {
		help = cmd.Short + "."
	}
	var text string
	for paragraph := range strings.SplitSeq(help, "\n\n") {
		if strings.Contains("\n"+paragraph, "\n ") {
			text += "\n```text\n" + paragraph + "\n```\n"
		} else {
			text += "\n" + escape(paragraph) + "\n"
		}
	}
	return text
}

type flagDoc struct{ name, syntax, meaning string }

func flagsOf(cmd *cobra.Command) []flagDoc {
	var all []flagDoc
	add := func(f *pflag.Flag) {
		if !f.Hidden && f.Name != "help" {
			all = append(all, describeFlag(f))
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return all
}

func describeFlag(f *pflag.Flag) flagDoc {
	value, usage := pflag.UnquoteUsage(f)
	doc := flagDoc{name: f.Name, syntax: "--" + f.Name, meaning: escape(usage)}
	if f.Shorthand != "" {
		doc.syntax = "-" + f.Shorthand + ", " + doc.syntax
	}
	if value != "" && f.NoOptDefVal != "" {
		doc.syntax += " [" + value + "]"
	} else if value != "" {
		doc.syntax += " " + value
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
		doc.meaning += "; default: `" + f.DefValue + "`"
	}
	return doc
}

func sharedFlags(commands []command) []flagDoc {
	var shared []flagDoc
	uses := map[flagDoc]int{}
	for _, cmd := range commands {
		for _, doc := range flagsOf(cmd.Command) {
			uses[doc]++
			if uses[doc] == sharedFrom {
				shared = append(shared, doc)
			}
		}
	}
	slices.SortStableFunc(shared, func(a, b flagDoc) int { return strings.Compare(a.name, b.name) })
	return shared
}

func flagTable(flags []flagDoc) string {
	text := tableHead("Flag", "Meaning")
	for _, doc := range flags {
		text += tableRow("`"+doc.syntax+"`", doc.meaning)
	}
	return text
}
