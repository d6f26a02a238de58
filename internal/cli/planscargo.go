package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/plans"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// cargo is what a rollout installs: a bundle, an update, or one of each.
type cargo []carried

type carried struct {
	cmdutil.Artifact
	arg, file, title string
	// bundle is the digest of the bundle itself, or of the one in the update's root.
	bundle  store.Digest
	version string
	arches  []rke2.Arch
}

func openCargo(ctx context.Context, con *cmdutil.Console, network *cmdutil.NetworkFlags, args []string) (c cargo, _ error) {
	for _, arg := range args {
		if forHosts, forDisks := cmdutil.FormatBundle.Dir(arg), cmdutil.FormatUpdate.Dir(arg); cmdutil.IsDir(forHosts) && cmdutil.IsDir(forDisks) {
			return nil, failure.Input.Errorf("%s holds a bundle and an update; give %s for hosts, %s for disks, or both", arg, forHosts, forDisks)
		}
		a, err := cmdutil.OpenArtifact(ctx, con, network, arg)
		if err != nil {
			return nil, err
		}
		one := carried{Artifact: a, arg: arg}
		if err := one.describe(ctx); err != nil {
			return nil, err
		}
		c = append(c, one)
	}
	switch {
	case len(c) == 1:
	case c[0].file == c[1].file:
		return nil, failure.Input.Errorf("%s and %s are each %s; give one bundle, one update, or one of each", args[0], args[1], c[0].Kind())
	case c[0].bundle != c[1].bundle:
		return nil, failure.Input.Errorf("%s and %s are from different builds, so hosts and disks would not run the same; take both from one build", args[0], args[1])
	case c[0].IsUpdate():
		slices.Reverse(c)
	}
	return c, nil
}

func (c *carried) describe(ctx context.Context) error {
	if opened, err := c.Update(); err == nil {
		report, err := cmdutil.DescribeUpdate(ctx, opened)
		if err != nil {
			return err
		}
		c.file, c.title, c.bundle, c.version, c.arches = rolloutspec.UpdateFile, report.Title(), report.Bundle, report.Versions.RKE2, opened.Arches()
		return nil
	}
	opened, err := c.Bundle()
	if err != nil {
		return err
	}
	report, err := cmdutil.Describe(ctx, opened)
	if err != nil {
		return err
	}
	c.file, c.title, c.bundle, c.version, c.arches = rolloutspec.BundleFile, report.Title(), report.Digest, report.Versions.RKE2, opened.Arches()
	return nil
}

func (c cargo) arches() []rke2.Arch { return c[0].arches }

func (c cargo) forHosts() bool { return !c[0].IsUpdate() }

// content checks each signature now, since a node that refuses it is far away. A delta stays one.
func (c cargo) content(ctx context.Context, trusted []*sign.PublicKey) (plans.Content, error) {
	exports := map[string]*export.Plan{}
	var titles []string
	for _, one := range c {
		_, err := oci.VerifySignature(ctx, one.Source, one.Root, trusted)
		if err != nil {
			return plans.Content{}, fmt.Errorf("%s: %w\n--trust names the public key of whoever built it", one.arg, err)
		}
		var since *export.Since
		if base := one.Base(); base != nil {
			since = &export.Since{Base: *base, Holds: func(d store.Digest) bool { return oci.Omits(one.Source, d) }}
		}
		if exports[one.file], err = export.NewPlan(ctx, one.Source, one.Root, since); err != nil {
			return plans.Content{}, err
		}
		titles = append(titles, one.title)
	}
	return plans.Content{Carries: strings.Join(titles, "; "), Exports: exports}, nil
}
