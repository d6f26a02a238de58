package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/provenance"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/ship/handover"
	"github.com/bundler/bundler/internal/ship/packages"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

func (o *inspectOptions) printPage(ctx context.Context, con *cmdutil.Console, a artifact.Artifact, keys []*sign.PublicKey) error {
	page, err := handover.Page(ctx, a, rke2.Arch(o.arch), keys)
	if err != nil {
		return err
	}
	return con.PrintVerbatim(page)
}

// printProvenance prints one statement, although each key has signed a copy and a registry may hold those of several builds.
func printProvenance(ctx context.Context, con *cmdutil.Console, a artifact.Artifact, keys []*sign.PublicKey) error {
	found, err := provenance.Find(ctx, a.Source, a.Root, keys)
	switch {
	case err != nil:
		return err
	case len(found) == 0 && len(keys) > 0:
		return failure.Verification.Errorf("%s has no provenance from this key; only the keys that a build was given sign one", a.Root.Digest)
	case len(found) == 0:
		return failure.Input.Errorf("%s has no provenance; an older bundler built it, or copied it without its attestations", a.Root.Digest)
	}
	if slices.ContainsFunc(found, func(other provenance.Attached) bool { return !slices.Equal(other.Statement, found[0].Statement) }) {
		con.Stepf("several builds gave this digest, and this is the provenance of one; --markdown lists them all")
	}
	return cmdutil.PrintJSON(con, found[0].Statement)
}

func printTrustedRoot(ctx context.Context, con *cmdutil.Console, b *bundle.Bundle, platform *bundle.Platform) error {
	locked, err := delta.LockOf(ctx, platform)
	if err != nil {
		return err
	}
	if locked.TrustedRoot == nil {
		return failure.Input.Errorf("the bundle holds no trusted root, since no keyless rule of images.verify applied to its images")
	}
	layer := oci.Descriptor{MediaType: bundle.EvidenceType, Digest: locked.TrustedRoot.Digest, Size: locked.TrustedRoot.Size}
	data, err := oci.ReadAll(ctx, b.Source, layer, profile.MaxTrustedRootSize)
	if err != nil {
		return err
	}
	return printStored(con, data)
}

// attestationRows has no row for an artifact without attestations.
func attestationRows(attestations []oci.StoredAttestation) [][]string {
	counts := map[string]int{}
	for _, stored := range attestations {
		switch stored.PredicateType {
		case oci.ProvenanceType:
			counts["provenance statement"]++
		case packages.PredicateType:
			counts["SBOM"]++
		default:
			counts["other statement"]++
		}
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, words.Count(counts[kind], kind))
	}
	if kinds == nil {
		return nil
	}
	return [][]string{{"attestations", words.List(kinds)}}
}
