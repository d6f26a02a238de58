package oci

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Sign adds signer's signature of root, and returns its descriptor. If w's destination has that signature already, a
// key that is still encrypted stays so.
func (w *Writer) Sign(ctx context.Context, signer *sign.Signer, root Descriptor) (Descriptor, error) {
	old := dirMedium(w.dir).view()
	// Whatever is absent or damaged is simply signed again.
	claims, _ := FindClaims(ctx, old, root)
	var earlier [][]byte
	for _, c := range claims {
		data, err := c.Read(ctx, old)
		if err == nil && sign.ClaimedKeyID(data) == signer.PublicKey().ID() {
			earlier = append(earlier, data)
		}
	}
	bundle, err := signer.SignAgain(ctx, root.Digest, earlier)
	if err != nil {
		return Descriptor{}, err
	}
	signature, err := wrapSignature(bundle, root)
	if err != nil {
		return Descriptor{}, err
	}
	return w.PutSignature(signature)
}

// KeepSignatures adds the signatures and attestations that root already has in w's destination, which stay valid while
// the digest is the same, and returns them after fresh. It drops damaged ones, and those that a key in renewed has just
// made again: they would pile up, since a KMS signs with different bytes each time and a provenance may have changed.
func (w *Writer) KeepSignatures(ctx context.Context, root Descriptor, fresh []Descriptor, renewed ...*sign.PublicKey) ([]Descriptor, error) {
	old, all := dirMedium(w.dir).view(), slices.Clone(fresh)
	// A directory that is absent or damaged has nothing to keep, and must not stop its own repair.
	listed, _ := old.Signatures(ctx, root)
	for _, d := range listed {
		if slices.ContainsFunc(all, func(other Descriptor) bool { return other.Digest == d.Digest }) {
			continue
		}
		held, graph, intact := readAttached(ctx, old, d, root.Digest)
		if !intact || held.hasLike(fresh) && held.isBy(ctx, old, root.Digest, renewed) {
			continue
		}
		err := w.addGraph(ctx, old, graph)
		if err != nil {
			return nil, w.describe(err)
		}
		if held.Tag == "" {
			all = append(all, held.Descriptor)
			continue
		}
		all, err = w.joinLegacy(ctx, all, held, root.Digest)
		if err != nil {
			return nil, w.describe(err)
		}
	}
	return all, ctx.Err()
}

// readAttached reads d. intact is true if d is attached to subject and none of its blobs is damaged.
func readAttached(ctx context.Context, src Source, d Descriptor, subject store.Digest) (a Attached, graph Graph, intact bool) {
	data, err := ReadAll(ctx, src, d, MaxManifestSize)
	if err != nil {
		return a, graph, false
	}
	a, isAttached := Content{d, data}.AttachedTo(subject)
	if !isAttached {
		return a, graph, false
	}
	graph, err = Walk(ctx, src, d)
	damaged := func(blob Descriptor) bool { return CopyBlob(ctx, io.Discard, src, blob) != nil }
	return a, graph, err == nil && !slices.ContainsFunc(graph.Blobs, damaged)
}

// hasLike reports whether a is a signature, or else an attestation with the type and title of one among manifests.
func (a Attached) hasLike(manifests []Descriptor) bool {
	return !a.Attests || slices.ContainsFunc(manifests, func(d Descriptor) bool { return maps.Equal(d.Annotations, a.Annotations) })
}

// isBy reports whether a holds just one signature or attestation, which one of keys made.
func (a Attached) isBy(ctx context.Context, src Source, subject store.Digest, keys []*sign.PublicKey) bool {
	if a.Tag != "" || len(a.layers) != 1 {
		return false
	}
	data, err := ReadAll(ctx, src, a.layers[0], maxAttestationSize)
	return err == nil && slices.ContainsFunc(keys, func(key *sign.PublicKey) bool {
		_, unattested := key.VerifyAttestation(data, subject)
		return unattested == nil || key.Verify(data, subject) == nil
	})
}

func (w *Writer) addGraph(ctx context.Context, src Source, graph Graph) error {
	if err := w.PutAll(graph.Manifests); err != nil {
		return err
	}
	return EachBlob(ctx, src, graph.Blobs, func(d Descriptor, r io.Reader) error { return w.Add(d.Digest, r) })
}

// joinLegacy adds a legacy manifest to attached, or merges it into one that is there and needs the same tag.
func (w *Writer) joinLegacy(ctx context.Context, attached []Descriptor, legacy Attached, subject store.Digest) ([]Descriptor, error) {
	staged := dirMedium(w.work.Dir).view()
	for i, d := range attached {
		data, err := ReadAll(ctx, staged, d, MaxManifestSize)
		if err != nil {
			return nil, err
		}
		first, _ := Content{d, data}.AttachedTo(subject)
		if first.Tag != legacy.Tag {
			continue
		}
		config, merged, err := MergeLegacy(Manifest{Layers: first.layers}, Manifest{Layers: legacy.layers})
		if err != nil || merged.Data == nil {
			return attached, err
		}
		attached[i], err = w.PutSignature(Signature{Manifest: merged, Blobs: []Content{config}})
		return attached, err
	}
	return append(attached, legacy.Descriptor), nil
}
