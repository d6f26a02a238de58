package packages

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// PredicateType is that of an attestation which holds a CycloneDX document.
const PredicateType = "https://cyclonedx.org/bom"

// maxAttestations leaves room for signatures among the referrers that readers accept.
const maxAttestations = oci.MaxReferrers - 100

// Attach adds each document to the artifact as an attestation by signer, and counts those that are new.
func Attach(ctx context.Context, a artifact.Artifact, docs []Document, signer *sign.Signer) (added int, _ error) {
	known, err := oci.FindAttestations(ctx, a.Source, a.Root)
	if err != nil {
		return 0, err
	}
	var missing []oci.Signature
	for _, doc := range docs {
		var compact bytes.Buffer
		if err := json.Compact(&compact, doc.data); err != nil {
			return 0, err
		}
		statement := oci.Statement{Title: doc.File, Attestation: sign.Attestation{
			Subjects: []sign.Subject{{Name: a.Kind.Noun(), Digest: a.Root.Digest}}, PredicateType: PredicateType, Predicate: compact.Bytes(),
		}}
		signed, isNew, err := statement.SignUnlessAmong(ctx, a.Source, a.Root, known, signer)
		if err != nil {
			return 0, err
		}
		if isNew {
			missing = append(missing, signed)
		}
	}
	if total := len(known) + len(missing); total > maxAttestations {
		return 0, failure.Input.Errorf("the %s would have %d attestations, and the limit is %d; attach one architecture with --arch, or carry the directory of documents beside it", a.Kind.Noun(), total, maxAttestations)
	}
	for i, signed := range missing {
		if err := a.Source.Attach(ctx, signed); err != nil {
			return i, err
		}
	}
	return len(missing), nil
}

// Attached returns the documents that one of keys has attached to the artifact, for one architecture or, if only is "",
// for all. If several runs have attached theirs, it takes those of the newest syft.
func Attached(ctx context.Context, a artifact.Artifact, only rke2.Arch, keys []*sign.PublicKey) (docs []Document, _ error) {
	known, err := oci.FindAttestations(ctx, a.Source, a.Root)
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(stored oci.StoredAttestation) bool { return stored.PredicateType != PredicateType })
	if len(known) == 0 {
		return nil, failure.Input.Errorf("the %s has no attached SBOM; run `bundler sbom --attach` on it before it is exported or pushed, or leave out --attached to run syft here", a.Kind.Noun())
	}
	for _, stored := range known {
		said, key, err := stored.Verify(ctx, a.Source, a.Root.Digest, keys)
		if err != nil {
			return nil, err
		}
		var indented bytes.Buffer
		if key == nil || json.Indent(&indented, said.Predicate, "", "  ") != nil {
			continue
		}
		if doc, err := readDocument(append(indented.Bytes(), '\n')); err == nil {
			doc.Cached = true
			docs = append(docs, doc)
		}
	}
	return whole(docs, chosen(a.Arches(), only))
}

func newestFirst(a, b Document) int {
	first, _ := semver.NewVersion(a.syft)
	second, _ := semver.NewVersion(b.syft)
	if first == nil || second == nil {
		return 0
	}
	return second.Compare(first)
}

// whole picks one run's documents for each architecture from all that are attached. It fails if one is missing, since
// anybody can remove an attestation, and a scan of the rest would then look clean.
func whole(all []Document, arches []rke2.Arch) (docs []Document, _ error) {
	slices.SortStableFunc(all, newestFirst)
	byDigest := map[store.Digest]Document{}
	for _, doc := range all {
		byDigest[store.BlobOf(doc.data).Digest] = doc
	}
	for _, arch := range arches {
		i := slices.IndexFunc(all, func(doc Document) bool { return doc.Arch == arch && (doc.Kind == KindBundle || doc.Kind == KindRoot) })
		if i < 0 {
			return nil, failure.Verification.Errorf("this key has attached no SBOM for %s; pass the public half of the key that `bundler sbom --attach` was given, or choose another architecture with --arch", arch)
		}
		top := all[i]
		docs = append(docs, top)
		for _, link := range top.links {
			doc, held := byDigest[link]
			if !held {
				return nil, failure.Verification.Errorf("the attached SBOM for %s refers to a document, %s, that is not attached with it; attach them again", top.Arch, link)
			}
			docs = append(docs, doc)
		}
	}
	return distinct(docs), nil
}
