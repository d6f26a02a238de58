package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/outdated"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

type outdatedOptions struct {
	check   bool
	network cmdutil.NetworkFlags
}

func newOutdated(con *cmdutil.Console) *cobra.Command {
	var o outdatedOptions
	cmd := &cobra.Command{
		Use:   "outdated PROFILE",
		Short: "Show what is newer than the lock, and change nothing",
		Long: `Ask upstream about RKE2, the CNI plugins, each chart and each image's tag. Show
what is pinned, what the profile allows (which lock --update would take), and the
newest that there is. The profile, the lock and the cache are left alone.

The exit code is 0 whether or not anything is newer, unless --check is given. A
source that cannot be reached is shown as unknown, and makes the exit code 4.`,
		Example: "  bundler outdated edge.yaml\n  bundler outdated edge.yaml --check --json",
		Args:    cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), con, args[0])
		},
	}
	cmdutil.AddJSON(cmd)
	cmd.Flags().BoolVar(&o.check, "check", false, "exit with 1 if anything is outdated")
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *outdatedOptions) run(ctx context.Context, con *cmdutil.Console, path string) error {
	project, err := projectAt(path, con, &o.network)
	if err != nil {
		return err
	}
	report, err := build.Outdated(ctx, project)
	if err != nil {
		return err
	}
	if con.JSON {
		err = cmdutil.PrintJSON(con, report)
	} else {
		err = printOutdated(con, path, report)
	}
	if err := cmp.Or(err, report.Err()); err != nil {
		return err
	}
	if o.check && report.Outdated > 0 {
		return fmt.Errorf("%s has %s", path, words.Count(report.Outdated, "outdated item"))
	}
	return nil
}

// printOutdated only counts the images that have nothing to say, since there may be hundreds.
func printOutdated(con *cmdutil.Console, path string, report outdated.Report) error {
	rows := [][]string{{"NAME", "PINNED", "ALLOWED", "NEWEST", "STATE"}}
	var notes [][]string
	for _, it := range report.Items {
		if it.Kind == outdated.KindImage && it.Pinned != "" && (it.State == outdated.Current || it.State == outdated.Unchecked) {
			continue
		}
		cell := func(value string) string { return cmp.Or(outdated.Short(value), "-") }
		rows = append(rows, []string{it.Title(), cell(it.Pinned), cell(it.Allowed), cell(it.Newest), string(it.State)})
		for _, note := range it.Notes {
			notes = append(notes, []string{it.Title() + ": " + note})
		}
	}
	if err := con.Table(rows); err != nil {
		return err
	}
	if len(notes) > 0 {
		notes = append(notes, nil)
	}
	return con.Table(slices.Concat([][]string{nil}, notes, [][]string{{countStates(report)}}, updateCommand(path, report)))
}

func countStates(report outdated.Report) string {
	var counts []string
	for _, state := range []outdated.State{outdated.Outdated, outdated.Unknown, outdated.Unpinned, outdated.Unchecked, outdated.Current} {
		if n := report.Count(state); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	return strings.Join(counts, ", ")
}

// updateCommand returns a row with the command that takes what the profile allows, if there is anything to take.
func updateCommand(path string, report outdated.Report) [][]string {
	var flags []string
	for _, it := range report.Items {
		if flag := "--update " + it.Update; it.Update != "" && !slices.Contains(flags, flag) {
			flags = append(flags, flag)
		}
	}
	if len(flags) == 0 {
		return nil
	}
	return [][]string{{"to take what the profile allows: bundler lock " + words.Shell(path) + " " + strings.Join(flags, " ")}}
}
