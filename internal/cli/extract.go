package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

type extractOptions struct {
	json    bool
	node    string
	site    cmdutil.SiteFlag
	arch    cmdutil.ArchFlag
	role    rke2.Role
	keys    cmdutil.PublicKeyFlag
	network cmdutil.NetworkFlags
}

func newExtract(con *cmdutil.Console) *cobra.Command {
	var o extractOptions
	cmd := &cobra.Command{
		Use:   "extract BUNDLE DIR",
		Short: "Write a node's tree as plain files",
		Long: `Write the files that a node receives into DIR, which must be absent or empty.
Each file is checked against its digest. With --key, the signature is checked first.

With --node, and --site if the bundle has sites, these are the files of that node,
apart from its token and its secrets. Without --node, a template that each node
fills in for itself is written as PATH.template.

` + cmdutil.BundleHelp,
		Example: "  bundler extract dist/edge tree --role agent --key release.pub\n  bundler extract dist/edge tree --site dist/edge/sites/berlin.site --node berlin-1",
		Args:    cmdutil.Takes("BUNDLE", "DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("node") && strings.TrimSpace(o.node) == "" {
				return cmdutil.UsageError(cmd, "--node is empty; give a node's name")
			}
			return o.run(cmd.Context(), con, args[0], args[1])
		},
	}
	cmd.Flags().Var(&o.arch, "arch", "the node's `ARCH`; default: the bundle's only one, or this machine's")
	cmd.Flags().StringVar((*string)(&o.role), "role", "", "the node's `ROLE`, server or agent; default: the profile's")
	cmd.Flags().StringVar(&o.node, "node", "", "write the files of the node with this `NAME`")
	o.site.Register(cmd.Flags(), "lay the site `FILE` over the bundle")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	o.keys.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *extractOptions) run(ctx context.Context, con *cmdutil.Console, arg, dir string) error {
	if o.role != "" && o.role != rke2.Server && o.role != rke2.Agent {
		return failure.Input.Errorf("--role is %q; choose server or agent", o.role)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return failure.Input.Errorf("%s is a file; extract into a new directory", dir)
	}
	a, signature, err := openChecked(ctx, arg, o.network.Connector(con), o.keys)
	if err != nil {
		return err
	}
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	platform, err := b.Platform(ctx, o.arch.Choose(b))
	if err != nil {
		return err
	}
	s, err := o.loadSite(ctx, platform)
	if err != nil {
		return err
	}
	tree, err := o.plan(ctx, platform, s)
	if err != nil {
		return err
	}
	entries, err := tree.config.Tree(tree.id.Role)
	if err != nil {
		return failure.Input.Mark(err)
	}
	warned := map[string]bool{}
	err = platform.ExtractWith(ctx, entries, tree.generated, dir, func(err error) {
		if !warned[err.Error()] {
			warned[err.Error()] = true
			con.Warnf("%v", err)
		}
	})
	if errors.Is(err, failure.Input) && a.Base() != nil {
		return fmt.Errorf("%w\n`bundler import` the delta into its base's directory, and extract the directory", err)
	} else if err != nil {
		return err
	}
	r := extractReport{
		Name: platform.Name, Digest: b.Root.Digest, Dir: dir, Arch: platform.Arch, Role: tree.id.Role, Node: tree.id.Name, Site: s.Summary(),
		Paths: len(entries), Verified: len(o.keys) > 0, NeedsSite: platform.Sites != nil && s == nil, Unfilled: tree.unfilled,
	}
	tree.warnOfGaps(con, r)
	if o.json {
		return cmdutil.PrintJSON(con, r)
	}
	return con.Table(append(r.rows(), []string{"signature", signature}))
}

// loadSite returns nil without --site. With --key, the site file must be signed like the bundle.
func (o *extractOptions) loadSite(ctx context.Context, p *bundle.Platform) (*site.File, error) {
	s, err := o.site.Load()
	if err == nil && s == nil && o.node != "" && p.Sites != nil {
		err = failure.Input.Errorf("the profile %s has sites, and each site has its own nodes; pass --site with a file from the build's sites directory", p.Name)
	}
	if err != nil || s == nil || len(o.keys) == 0 {
		return s, err
	}
	keys, err := o.keys.Load(ctx)
	if err == nil {
		_, err = s.Verify(keys)
	}
	return s, err
}

// extractReport's JSON keys are a contract with scripts.
type extractReport struct {
	Name     string        `json:"name"`
	Digest   store.Digest  `json:"digest"`
	Dir      string        `json:"dir"`
	Arch     rke2.Arch     `json:"arch"`
	Role     rke2.Role     `json:"role"`
	Node     string        `json:"node,omitempty"`
	Site     *site.Summary `json:"site,omitempty"`
	Paths    int           `json:"paths"`
	Verified bool          `json:"verified"`
	// NeedsSite means that the bundle has sites, and that the tree is that of none of them.
	NeedsSite bool     `json:"needsSite"`
	Unfilled  []string `json:"unfilled"`
}

func (r extractReport) rows() [][]string {
	rows := [][]string{
		{"extracted", r.Name + ": " + words.Count(r.Paths, "path") + " for an " + string(r.Arch) + " " + string(r.Role)},
		{"into", r.Dir},
	}
	if r.NeedsSite {
		rows = append(rows, []string{"site", "none, so this tree is only for reading"})
	} else if r.Site != nil {
		rows = append(rows, []string{"site", fmt.Sprintf("%s, revision %d", r.Site.Name, r.Site.Revision)})
	}
	if r.Node != "" {
		rows = append(rows, []string{"node", r.Node})
	}
	return rows
}
