package images

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/sign"
)

// Sign replaces the signatures of what ref names by those of signers, stored as cosign does in a registry that lacks
// the referrers API.
func (r *Registry) Sign(ref string, signers ...*sign.Signer) error {
	parsed := parse(ref)
	r.mu.Lock()
	subject := r.content[mirrored(parsed)+"/manifests/"+parsed.Tag].Descriptor
	r.mu.Unlock()
	var parts []oci.Content
	var listed []oci.Descriptor
	for _, signer := range signers {
		signature, err := oci.NewSignature(context.Background(), signer, subject)
		if err != nil {
			return err
		}
		parts, listed = append(append(parts, signature.Blobs...), signature.Manifest), append(listed, signature.Manifest.Descriptor)
	}
	index, err := oci.AppendToIndex([]byte(`{"schemaVersion":2}`), listed...)
	r.put(mirrored(parsed), oci.ReferrersTag(subject.Digest), append(parts, oci.NewContent(oci.MediaTypeIndex, index)))
	return err
}
