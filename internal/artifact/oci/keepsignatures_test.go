package oci_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

// rewrite writes the same content to dir again with one signature, and returns all that it then has.
func rewrite(t *testing.T, dir string, signature func(root oci.Descriptor) oci.Signature, renewed ...*sign.PublicKey) []oci.Signer {
	t.Helper()
	w := must(oci.NewWriter(dir))
	defer w.Abort()
	root := ocitest.Put(w, []byte("payload"))
	fresh := []oci.Descriptor{must(w.PutSignature(signature(root)))}
	check(t, w.Commit(root, must(w.KeepSignatures(t.Context(), root, fresh, renewed...))))
	layout := must(oci.OpenLayout(dir))
	must(oci.VerifyContent(t.Context(), layout, root, nil))
	return must(oci.Signers(t.Context(), layout, root))
}

func TestAKeyThatSignsAgainReplacesOnlyItsOwnSignature(t *testing.T) {
	t.Parallel()
	dir, ours, theirs := filepath.Join(t.TempDir(), "oci"), ocitest.NewSigner(t), ocitest.NewSigner(t)
	layout, root := ocitest.Write(t, dir, []byte("payload"), ours, theirs)
	// As from a KMS, the new signature has other bytes than the old.
	again := func(root oci.Descriptor) oci.Signature {
		s := must(oci.NewSignature(t.Context(), ours, root))
		s.Manifest = oci.NewContent(oci.MediaTypeManifest, append(s.Manifest.Data, '\n'))
		return s
	}
	if signers := rewrite(t, dir, again, ours.PublicKey()); len(signers) != 2 {
		t.Errorf("got %+v, want one signature of each key", signers)
	}
	check(t, ocitest.Verify(t, layout, root, theirs.PublicKey()))

	lost := must(oci.NewSignature(t.Context(), theirs, root)).Blobs[1]
	check(t, os.Remove(oci.BlobPath(dir, lost.Digest)))
	if signers := rewrite(t, dir, again, ours.PublicKey()); len(signers) != 1 || signers[0].KeyID != ours.PublicKey().ID() {
		t.Errorf("got %+v, want the damaged signature gone", signers)
	}
}

func TestKeptLegacySignaturesShareOneManifest(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "oci")
	var signers []oci.Signer
	for _, text := range []string{"a", "b", "a"} {
		signers = rewrite(t, dir, func(oci.Descriptor) oci.Signature {
			layer := oci.NewContent("application/vnd.dev.cosign.simplesigning.v1+json", []byte(text))
			layer.Annotations = map[string]string{"dev.cosignproject.cosign/signature": text}
			manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: layer.Descriptor, Layers: []oci.Descriptor{layer.Descriptor}}
			return oci.Signature{Manifest: oci.NewContent(oci.MediaTypeManifest, must(json.Marshal(manifest))), Blobs: []oci.Content{layer}}
		})
	}
	if len(signers) != 2 || signers[0].Manifest != signers[1].Manifest {
		t.Errorf("got %+v, want two signatures in one manifest", signers)
	}
}
