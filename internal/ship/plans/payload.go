package plans

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const trustAdvice = "--trust names the public key of whoever built it"

// payload is a bundle or an update that a rollout installs.
type payload struct {
	artifact.Artifact
	// arg is where the user said it is, and file is its name in the image.
	arg, file, title string
	// bundle is the digest of the bundle itself, or of the one in the update's root.
	bundle  store.Digest
	version string
	arches  []rke2.Arch
	// configs has the bundle's config for each architecture, or as much of it as an update holds.
	configs []bundle.Config
}

// openPayloads opens a bundle, an update, one of each, or neither. A bundle comes first in the result.
func openPayloads(ctx context.Context, args []string, connect artifact.Connect) (all []payload, _ error) {
	for _, arg := range args {
		if forHosts, forDisks := artifact.KindBundle.Dir(arg), artifact.KindUpdate.Dir(arg); userfile.IsDir(forHosts) && userfile.IsDir(forDisks) {
			return nil, failure.Input.Errorf("%s holds a bundle and an update; give %s for hosts, %s for disks, or both", arg, forHosts, forDisks)
		}
		one, err := openPayload(ctx, arg, connect)
		if err != nil {
			return nil, err
		}
		if one.configs, err = configsOf(ctx, one.Artifact); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	switch {
	case len(all) < 2:
	case all[0].Kind == all[1].Kind:
		return nil, failure.Input.Errorf("%s and %s are each %s; give one bundle, one update, or one of each", args[0], args[1], all[0].Kind)
	case all[0].bundle != all[1].bundle:
		return nil, failure.Input.Errorf("%s and %s are from different builds, so hosts and disks would not run the same; take both from one build", args[0], args[1])
	case all[0].Kind == artifact.KindUpdate:
		slices.Reverse(all)
	}
	return all, nil
}

func openPayload(ctx context.Context, arg string, connect artifact.Connect) (payload, error) {
	a, err := artifact.Open(ctx, arg, connect)
	if err != nil {
		return payload{}, err
	}
	if a.Kind == artifact.KindUpdate {
		r, err := a.DescribeUpdate(ctx)
		return payload{Artifact: a, arg: arg, file: rolloutspec.UpdateFile, title: r.Title(), bundle: r.Bundle, version: r.Versions.RKE2, arches: r.Arches()}, err
	}
	r, err := a.DescribeBundle(ctx)
	return payload{Artifact: a, arg: arg, file: rolloutspec.BundleFile, title: r.Title(), bundle: r.Digest, version: r.Versions.RKE2, arches: r.Arches()}, err
}

func configsOf(ctx context.Context, a artifact.Artifact) (configs []bundle.Config, _ error) {
	if u, err := a.Update(); err == nil {
		platforms, err := u.Platforms(ctx)
		for _, p := range platforms {
			configs = append(configs, p.Settings)
		}
		return configs, err
	}
	b, err := a.Bundle()
	if err != nil {
		return nil, err
	}
	platforms, err := b.Platforms(ctx)
	for _, p := range platforms {
		configs = append(configs, p.Config)
	}
	return configs, err
}

// maySplit reports whether the clusters that take the payload may have servers that run only etcd or only the control
// plane. With sites they may, since a node can have a site file that is not at hand.
func (p payload) maySplit() bool {
	c := p.configs[0]
	return c.Sites != nil || slices.ContainsFunc(c.Cluster.Nodes, func(n inventory.Node) bool {
		settings := n.Settings(c.RKE2.Config[rke2.Server])
		return !settings.Runs(rke2.APIServer) || !settings.Runs(rke2.Etcd)
	})
}

// contentOf plans an export of each payload; that of a delta or a patch is one again.
// It checks the signatures now, since a node that refuses one is far away.
func contentOf(ctx context.Context, payloads []payload, sites []siteFile, trusted []*sign.PublicKey, programs map[rke2.Arch][]byte) (Content, error) {
	exports := map[string]*export.Plan{}
	var titles []string
	for _, one := range payloads {
		_, err := oci.VerifySignature(ctx, one.Source, one.Root, trusted)
		if err != nil {
			return Content{}, fmt.Errorf("%s: %w\n%s", one.arg, err, trustAdvice)
		}
		since, err := export.SinceOf(ctx, one.Source)
		if err != nil {
			return Content{}, err
		}
		if exports[one.file], err = export.NewPlanForNodes(ctx, one.Source, one.Root, since); err != nil {
			return Content{}, err
		}
		titles = append(titles, one.title)
	}
	if len(sites) > 0 {
		titles = append(titles, describeSites(sites))
	}
	content := Content{Carries: strings.Join(titles, "; "), Programs: programs, Exports: exports}
	for _, s := range sites {
		content.Sites = append(content.Sites, s.File)
	}
	return content, checkSites(sites, payloads, trusted)
}
