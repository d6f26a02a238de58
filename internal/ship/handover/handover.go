// Package handover describes a bundle or an update on one page of Markdown, for whoever must approve its transfer.
package handover

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

// Page describes an artifact, for one architecture or, if only is "", for all. With keys, it fails unless one of them
// has signed, and then believes only their attestations. It reads no payload.
func Page(ctx context.Context, a artifact.Artifact, only rke2.Arch, keys []*sign.PublicKey) ([]byte, error) {
	origin, err := originOf(ctx, a, keys)
	if err != nil {
		return nil, err
	}
	var p page
	if a.Kind == artifact.KindUpdate {
		err = p.update(ctx, a, only, origin)
	} else {
		err = p.bundle(ctx, a, only, origin)
	}
	return p.bytes(), err
}

func size(bytes int64) markdown { return markdown(bytesize.Size(bytes)) }

func count(n int, noun string) markdown { return markdown(words.Count(n, noun)) }

// summary starts the page.
func (p *page) summary(a artifact.Artifact, name string, bytes int64, rows ...[]markdown) {
	p.add("# The " + markdown(a.Kind.Noun()) + " " + literal(name))
	rows = append([][]markdown{{"Digest", literal(string(a.Root.Digest))}, {"Size", size(bytes)}}, rows...)
	if base := a.Base(); base != nil {
		rows = append(rows, []markdown{"This file holds", "only what differs from " + literal(base.String())})
	}
	p.table([]markdown{"Fact", "Value"}, slices.DeleteFunc(rows, func(row []markdown) bool { return row[1] == "" }))
}

func (p *page) update(ctx context.Context, a artifact.Artifact, only rke2.Arch, origin origin) error {
	r, err := a.DescribeUpdate(ctx)
	if err != nil {
		return err
	}
	var secureBoot, policy markdown = "not signed for it", "no"
	if r.SecureBoot != nil {
		secureBoot = literal(r.SecureBoot.String())
	}
	if r.TPMPolicyKey != "" {
		policy = "yes, with the policy key " + literal(r.TPMPolicyKey)
	}
	p.summary(a, r.Name, r.Size,
		[]markdown{"RKE2", literal(r.Versions.RKE2)},
		[]markdown{"OS version", literal(fmt.Sprint(r.OSVersion))},
		[]markdown{"Holds the bundle", literal(string(r.Bundle)) + ", whose own page lists the images, licences and waivers"},
		[]markdown{"Keys that a node then trusts", literals(r.Keys, "none")},
		[]markdown{"Secure Boot", secureBoot},
		[]markdown{"For encrypted nodes", policy})
	p.origin(origin)
	p.section("Root filesystems")
	var rows [][]markdown
	for _, root := range r.Platforms {
		if only == "" || root.Arch == only {
			rows = append(rows, []markdown{literal(string(root.Arch)), literal(root.Kernel), literal(string(root.RootHash)), size(root.RootSize)})
		}
	}
	p.table([]markdown{"Architecture", "Kernel", "dm-verity hash", "Size"}, rows)
	return nil
}
