package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/ship/diff"
)

type diffOptions struct {
	json, markdown bool
	format         string
	network        cmdutil.NetworkFlags
}

func newDiff(con *cmdutil.Console) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what changed between bundles, locks or site files, and the bytes to carry",
		Long: `Compare versions, packages, charts, images, files and the inventory, and count
the bytes that a site with OLD lacks. No file's content is shown, and signatures
are not checked. The exit code is 0 whether or not the two differ.

OLD and NEW are each a lock or a BUNDLE, or else both are site files, whose
settings and values are shown.
` + cmdutil.BundleHelp,
		Example: "  bundler diff last-month/edge dist/edge\n  bundler diff shipped.lock dist/edge --markdown > ticket.md",
		Args:    cmdutil.Takes("OLD", "NEW"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd); err != nil {
				return err
			}
			return o.run(cmd.Context(), con, args[0], args[1])
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&o.markdown, "markdown", false, "print Markdown, for a change ticket")
	cmd.Flags().StringVar(&o.format, "format", "", "print as `FORMAT`: text (the default), json or markdown")
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *diffOptions) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("format") && !slices.Contains([]string{"text", "json", "markdown"}, o.format) {
		return cmdutil.UsageError(cmd, "diff cannot print --format %q; choose text, json or markdown", o.format)
	}
	o.json, o.markdown = o.json || o.format == "json", o.markdown || o.format == "markdown"
	if o.json && o.markdown || o.format == "text" && (o.json || o.markdown) {
		return cmdutil.UsageError(cmd, "--json, --markdown and --format ask for different formats; choose one")
	}
	return nil
}

func (o *diffOptions) run(ctx context.Context, con *cmdutil.Console, oldArg, newArg string) error {
	old, err := o.open(ctx, con, oldArg)
	if err != nil {
		return err
	}
	next, err := o.open(ctx, con, newArg)
	if err != nil {
		return err
	}
	report, err := diff.Compare(ctx, old, next)
	switch {
	case err != nil:
	case o.json:
		err = cmdutil.PrintJSON(con, report)
	case o.markdown:
		_, err = io.WriteString(con.Stdout, report.Markdown())
	default:
		_, err = io.WriteString(con.Stdout, report.Text())
	}
	return err
}

func (o *diffOptions) open(ctx context.Context, con *cmdutil.Console, arg string) (diff.Side, error) {
	if site.Is(arg) {
		f, err := site.Read(arg)
		if err != nil {
			return diff.Side{}, err
		}
		return diff.OfSite(arg, f), nil
	}
	opened, err := delta.OpenRevision(ctx, arg, artifact.Artifact{}, o.network.Connector(con))
	if err != nil {
		return diff.Side{}, err
	}
	if opened.Lock != nil {
		return diff.OfLock(arg, opened.Lock)
	}
	var side diff.Side
	b, err := opened.Artifact.Bundle()
	if err == nil {
		side, err = diff.OfBundle(ctx, arg, b)
	}
	if err != nil {
		return diff.Side{}, fmt.Errorf("%s: %w", arg, err)
	}
	return side, nil
}
