package handover

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/provenance"
	"github.com/bundler/bundler/pkg/sign"
)

// origin is who signed an artifact, and what is attested about it.
type origin struct {
	claimed []oci.Signer
	// valid are those of the given keys that have signed. It is nil if none was given.
	valid  []*sign.PublicKey
	builds []provenance.Attached
	// others counts the remaining attestations, by the type that they claim.
	others map[string]int
}

func originOf(ctx context.Context, a artifact.Artifact, keys []*sign.PublicKey) (o origin, err error) {
	if len(keys) > 0 {
		if o.valid, err = oci.SignedBy(ctx, a.Source, a.Root, keys); err != nil {
			return o, err
		}
	}
	if o.claimed, err = oci.Signers(ctx, a.Source, a.Root); err != nil {
		return o, err
	}
	if o.builds, err = provenance.Find(ctx, a.Source, a.Root, keys); err != nil {
		return o, err
	}
	attestations, err := oci.FindAttestations(ctx, a.Source, a.Root)
	o.others = map[string]int{}
	for _, stored := range attestations {
		if !slices.ContainsFunc(o.builds, func(build provenance.Attached) bool { return build.Manifest == stored.Manifest }) {
			o.others[stored.PredicateType]++
		}
	}
	return o, err
}

const unchecked markdown = "not checked"

func (p *page) origin(o origin) {
	p.section("Signers")
	var rows [][]markdown
	for _, key := range o.valid {
		rows = append(rows, []markdown{literal(string(key.Digest())), "**valid**"})
	}
	for _, claim := range o.claimed {
		isKey := func(key *sign.PublicKey) bool { return key.ID() == claim.KeyID }
		if !slices.ContainsFunc(o.valid, isKey) {
			rows = append(rows, []markdown{literal(cmp.Or(claim.KeyID, "unnamed")), unchecked})
		}
	}
	p.table([]markdown{"Key", "Signature"}, rows)
	switch {
	case len(rows) == 0:
		p.add("**Nobody has signed it.**")
	case o.valid == nil:
		p.add("**No signature was checked for this page.** `bundler inspect --markdown --key PUB` checks them.")
	default:
		p.add("The signature covers the digest above. `bundler verify` also checks every byte of a copy against that digest.")
	}

	p.section("How it was built")
	rows = nil
	for _, build := range o.builds {
		var said struct{ Predicate provenance.Provenance }
		if json.Unmarshal(build.Statement, &said) != nil {
			continue
		}
		given, verdict := said.Predicate.Definition.Parameters, unchecked
		if build.Key != nil {
			verdict = "**valid**, by key " + literal(build.Key.ID())
		}
		rows = append(rows, []markdown{
			literal(said.Predicate.Run.Builder.Version.Bundler), file(given.Profile), file(given.Lock), count(len(said.Predicate.Definition.Dependencies), "input"), verdict,
		})
	}
	p.table([]markdown{"bundler", "Profile", "Lock", "Pinned", "Provenance"}, rows)
	if len(rows) == 0 {
		p.add("It has no provenance, or none from the keys that were checked.")
	}
	rows = nil
	for _, predicate := range slices.Sorted(maps.Keys(o.others)) {
		rows = append(rows, []markdown{literal(predicate), count(o.others[predicate], "attestation") + ", " + unchecked})
	}
	p.table([]markdown{"Also attached", "Number"}, rows)
}

func file(r provenance.Resource) markdown {
	return literal(r.Name) + " " + literal("sha256:"+r.Digest.SHA256)
}
