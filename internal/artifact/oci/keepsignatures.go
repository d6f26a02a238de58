package oci

import (
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Sign adds signer's signature of root, and returns its descriptor. If w's destination has that signature already, a
// key that is still encrypted stays so.
func (w *Writer) Sign(ctx context.Context, signer *sign.Signer, root Descriptor) (Descriptor, error) {
	old := dirMedium(w.dir).view()
	// Whatever is absent or damaged is simply signed again.
	claims, _ := findClaims(ctx, old, root)
	var earlier [][]byte
	for _, c := range claims {
		data, err := c.read(ctx, old)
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

// KeepSignatures adds the signatures that root already has in w's destination, which stay valid while the digest is the
// same, and returns them after fresh. It drops damaged ones, and those by the keys in renewed: a KMS signs with
// different bytes each time, so they would pile up.
func (w *Writer) KeepSignatures(ctx context.Context, root Descriptor, fresh []Descriptor, renewed ...*sign.PublicKey) ([]Descriptor, error) {
	old, all := dirMedium(w.dir).view(), slices.Clone(fresh)
	// A directory that is absent or damaged has nothing to keep, and must not stop its own repair.
	listed, _ := old.Signatures(ctx, root)
	for _, d := range listed {
		if slices.ContainsFunc(all, func(other Descriptor) bool { return other.Digest == d.Digest }) {
			continue
		}
		held, graph, intact := readSignature(ctx, old, d, root.Digest)
		if !intact || held.isBy(ctx, old, root.Digest, renewed) {
			continue
		}
		err := w.addGraph(ctx, old, graph)
		if err != nil {
			return nil, w.describe(err)
		}
		if !held.Legacy {
			all = append(all, held.Descriptor)
			continue
		}
		all, err = w.joinLegacy(ctx, all, held.Descriptor)
		if err != nil {
			return nil, w.describe(err)
		}
	}
	return all, ctx.Err()
}

// readSignature reads d. intact is true if d is a signature of subject and none of its blobs is damaged.
func readSignature(ctx context.Context, src Source, d Descriptor, subject store.Digest) (s StoredSignature, graph Graph, intact bool) {
	data, err := ReadAll(ctx, src, d, MaxManifestSize)
	if err != nil {
		return s, graph, false
	}
	s, isSignature := asSignature(d, data, subject)
	if !isSignature {
		return s, graph, false
	}
	graph, err = Walk(ctx, src, d)
	damaged := func(blob Descriptor) bool { return CopyBlob(ctx, io.Discard, src, blob) != nil }
	return s, graph, err == nil && !slices.ContainsFunc(graph.Blobs, damaged)
}

// isBy reports whether s holds just one signature, which one of keys made.
func (s StoredSignature) isBy(ctx context.Context, src Source, subject store.Digest, keys []*sign.PublicKey) bool {
	if s.Legacy || len(s.layers) != 1 {
		return false
	}
	data, err := ReadAll(ctx, src, s.layers[0], maxSignatureSize)
	return err == nil && slices.ContainsFunc(keys, func(key *sign.PublicKey) bool { return key.Verify(data, subject) == nil })
}

func (w *Writer) addGraph(ctx context.Context, src Source, graph Graph) error {
	if err := w.PutAll(graph.Manifests); err != nil {
		return err
	}
	return EachBlob(ctx, src, graph.Blobs, func(d Descriptor, r io.Reader) error { return w.Add(d.Digest, r) })
}

// joinLegacy adds a legacy manifest to signatures, or merges it into one that is there, since both need the same tag.
func (w *Writer) joinLegacy(ctx context.Context, signatures []Descriptor, legacy Descriptor) ([]Descriptor, error) {
	staged := dirMedium(w.work.Dir).view()
	more, err := ReadJSON[Manifest](ctx, staged, legacy, MaxManifestSize)
	if err != nil {
		return nil, err
	}
	for i, d := range signatures {
		first, err := ReadJSON[Manifest](ctx, staged, d, MaxManifestSize)
		if err != nil {
			return nil, err
		}
		if first.Subject != nil {
			continue
		}
		config, merged, err := MergeLegacy(first, more)
		if err != nil || merged.Data == nil {
			return signatures, err
		}
		signatures[i], err = w.PutSignature(Signature{Manifest: merged, Blobs: []Content{config}})
		return signatures, err
	}
	return append(signatures, legacy), nil
}
