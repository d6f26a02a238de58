package oci_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

func must[T any](value T, err error) T { return ocitest.Must(value, err) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, kind failure.Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want a %s that says %q", err, kind, text)
	}
}

func overwrite(t testing.TB, path string, data []byte) {
	t.Helper()
	check(t, os.RemoveAll(path))
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
}

func blobFiles(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "blobs/sha256/*"))) }

// list adds a document to a layout and to its index.json, as another tool would.
func list[T any](t *testing.T, dir, mediaType, tag string, document T) oci.Descriptor {
	t.Helper()
	c := oci.NewContent(mediaType, must(json.Marshal(document)))
	if tag != "" {
		c.Annotations = map[string]string{oci.AnnotationRefName: tag}
	}
	overwrite(t, oci.BlobPath(dir, c.Digest), c.Data)
	index := filepath.Join(dir, "index.json")
	overwrite(t, index, must(oci.AppendToIndex(must(os.ReadFile(index)), c.Descriptor)))
	return c.Descriptor
}

func TestDamageToAnyBlobFailsVerification(t *testing.T) {
	t.Parallel()
	dir, first := t.TempDir(), ocitest.NewSigner(t)
	layout, root := ocitest.Write(t, dir, []byte("payload"), first, ocitest.NewSigner(t))
	want := oci.Totals{Blobs: len(blobFiles(dir))}
	for _, file := range blobFiles(dir) {
		good := must(os.ReadFile(file))
		want.Bytes += int64(len(good))
		flipped := bytes.Clone(good)
		flipped[len(good)/2] ^= 1
		for damage, apply := range map[string]func(){
			"flipped":   func() { overwrite(t, file, flipped) },
			"truncated": func() { overwrite(t, file, good[:len(good)-1]) },
			"extended":  func() { overwrite(t, file, append(bytes.Clone(good), '\n')) },
			"missing":   func() { check(t, os.Remove(file)) },
			"a pipe":    func() { check(t, errors.Join(os.Remove(file), syscall.Mkfifo(file, 0o644))) },
		} {
			apply()
			if err := ocitest.Verify(t, layout, root, first.PublicKey()); !errors.Is(err, failure.Verification) {
				t.Errorf("%.40q, %s: %v", good, damage, err)
			}
			overwrite(t, file, good)
		}
	}
	var done, total int64
	got, err := oci.VerifyContent(t.Context(), layout, root, func(d, n int64) { done, total = d, n })
	if err != nil || got != want || done != want.Bytes || total != want.Bytes {
		t.Errorf("got %+v, progress %d of %d, %v; want %+v", got, done, total, err, want)
	}
}

func TestUnsignedAndWronglySignedAreToldApart(t *testing.T) {
	t.Parallel()
	ours, theirs := ocitest.NewSigner(t), ocitest.NewSigner(t)
	layout, root := ocitest.Write(t, t.TempDir(), nil)
	wantError(t, ocitest.Verify(t, layout, root, ours.PublicKey()), failure.Verification, "has no signature")
	must(oci.Sign(t.Context(), layout, root, theirs))
	wantError(t, ocitest.Verify(t, layout, root, ours.PublicKey()), failure.Verification, "only by other keys ("+theirs.PublicKey().ID())
	if key, err := oci.VerifySignature(t.Context(), layout, root, []*sign.PublicKey{ours.PublicKey(), theirs.PublicKey()}); key != theirs.PublicKey() {
		t.Errorf("one good key of two: %v", err)
	}
}

func TestASignatureMovedToAnotherBundleFails(t *testing.T) {
	t.Parallel()
	dir, signer := t.TempDir(), ocitest.NewSigner(t)
	layout, root := ocitest.Write(t, dir, nil)
	moved := must(oci.NewSignature(t.Context(), signer, oci.Describe(oci.MediaTypeIndex, []byte("another"))))
	var manifest oci.Manifest
	check(t, json.Unmarshal(moved.Manifest.Data, &manifest))
	manifest.Subject, moved.Subject = &root, root
	moved.Manifest = oci.NewContent(oci.MediaTypeManifest, must(json.Marshal(manifest)))
	check(t, layout.Attach(t.Context(), moved))
	wantError(t, ocitest.Verify(t, layout, root, signer.PublicKey()), failure.Verification, "for other content")
}

func TestConcurrentSignaturesAreAllKeptOnce(t *testing.T) {
	t.Parallel()
	layout, root := ocitest.Write(t, t.TempDir(), nil)
	signers := []*sign.Signer{ocitest.NewSigner(t), ocitest.NewSigner(t), ocitest.NewSigner(t)}
	var group sync.WaitGroup
	for _, signer := range append(signers, signers...) {
		group.Go(func() { must(oci.Sign(t.Context(), layout, root, signer)) })
	}
	group.Wait()
	for _, signer := range signers {
		if added, err := oci.Sign(t.Context(), layout, root, signer); added || err != nil {
			t.Errorf("signing again: added %v, %v", added, err)
		}
	}
	if got := must(oci.Signers(t.Context(), layout, root)); len(got) != len(signers) || got[0].KeyID == "" {
		t.Errorf("signers: %+v", got)
	}
}

func TestACopyTakesSignaturesAndLeavesOtherReferrers(t *testing.T) {
	t.Parallel()
	from, to, signer := t.TempDir(), t.TempDir(), ocitest.NewSigner(t)
	layout, root := ocitest.Write(t, from, []byte("payload"), signer)
	want := len(blobFiles(from))
	absent := oci.Describe("application/spdx+json", []byte("left behind"))
	list(t, from, oci.MediaTypeManifest, "", oci.Manifest{SchemaVersion: 2, Config: absent, Layers: []oci.Descriptor{absent}, Subject: &root})
	check(t, ocitest.Verify(t, layout, root, signer.PublicKey()))
	must(export.Import(t.Context(), layout, root, to, nil))
	check(t, ocitest.Verify(t, must(oci.OpenLayout(to)), root, signer.PublicKey()))
	if got := len(blobFiles(to)); got != want {
		t.Errorf("copied %d blobs, want %d", got, want)
	}
}

func TestFindNeedsASelectorOnlyAmongSeveral(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	layout, root := ocitest.Write(t, dir, nil)
	list(t, dir, oci.MediaTypeIndex, "image", oci.Index{SchemaVersion: 2})
	list(t, dir, oci.MediaTypeIndex, "alias", json.RawMessage(must(oci.ReadAll(t.Context(), layout, root, 1<<20))))
	if got, err := layout.Find(t.Context(), ocitest.ArtifactType, ""); err != nil || got.Digest != root.Digest {
		t.Fatalf("found %s, %v", got.Digest, err)
	}
	second := list(t, dir, oci.MediaTypeIndex, "example.com/edge:v2", oci.Index{SchemaVersion: 2, ArtifactType: ocitest.ArtifactType})
	_, err := layout.Find(t.Context(), ocitest.ArtifactType, "")
	wantError(t, err, failure.Input, string(second.Digest))
	for _, selector := range []string{"v2", string(second.Digest)} {
		if got, err := layout.Find(t.Context(), ocitest.ArtifactType, selector); err != nil || got.Digest != second.Digest {
			t.Errorf("%s: found %s, %v", selector, got.Digest, err)
		}
	}
	_, err = layout.Find(t.Context(), ocitest.ArtifactType, "image")
	wantError(t, err, failure.Input, `"latest"`)
}

func TestWalkHasLimitsAndLeavesLayersClosed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	layout, root := ocitest.Write(t, dir, nil)
	holder := list(t, dir, oci.MediaTypeManifest, "", oci.Manifest{Config: root, Layers: []oci.Descriptor{root}})
	if graph := must(oci.Walk(t.Context(), layout, holder)); len(graph.Manifests) != 1 || len(graph.Blobs) != 1 || graph.Blobs[0].IsManifest() {
		t.Errorf("a manifest held as a layer: %+v", graph)
	}
	disguised, huge, deep := root, root, root
	disguised.MediaType, huge.Size = oci.MediaTypeManifest, oci.MaxManifestSize+1
	for range 8 {
		deep = list(t, dir, oci.MediaTypeIndex, "", oci.Index{Manifests: []oci.Descriptor{deep}})
	}
	for want, d := range map[string]oci.Descriptor{"listed as": disguised, "over the limit": huge, "nested": deep, "not a digest": {Digest: "sha256:../../index.json"}} {
		_, err := oci.Walk(t.Context(), layout, d)
		wantError(t, err, failure.Verification, want)
	}
}

func TestVerifyingAllocatesFarLessThanThePayload(t *testing.T) {
	if testing.Short() {
		t.Skip("it hashes a large payload")
	}
	const size = 32 << 20
	layout, root := ocitest.Write(t, t.TempDir(), make([]byte, size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(oci.VerifyContent(t.Context(), layout, root, nil))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/8 {
		t.Errorf("allocated %d bytes to verify %d", allocated, size)
	}
}

func TestVersion1LayoutStillVerifies(t *testing.T) {
	t.Parallel()
	layout := must(oci.OpenLayout("../../../testdata/v1/signed-layout/oci"))
	root := must(layout.Find(t.Context(), ocitest.ArtifactType, ""))
	check(t, ocitest.Verify(t, layout, root, must(sign.LoadPublicKey(t.Context(), "../../../testdata/v1/signed-layout/signing.pub"))))
	dir := filepath.Join(t.TempDir(), "oci")
	check(t, os.CopyFS(dir, os.DirFS("../../../testdata/v1/signed-layout/oci")))
	ocitest.Write(t, dir, []byte("and can be replaced"))
}

func FuzzIndex(f *testing.F) {
	dir, signer := f.TempDir(), ocitest.NewSigner(f)
	_, genuine := ocitest.Write(f, dir, []byte("payload"), signer)
	path := filepath.Join(dir, "index.json")
	good := must(os.ReadFile(path))
	for i := 0; i < len(good); i += 7 {
		damaged := bytes.Clone(good)
		damaged[i] ^= 1
		f.Add(damaged)
	}
	f.Add([]byte(`{"schemaVersion":2,"manifests":[null,{"size":-1}]}`))
	f.Fuzz(func(t *testing.T, index []byte) {
		overwrite(t, path, index)
		var root oci.Descriptor
		layout, err := oci.OpenLayout(dir)
		if err == nil {
			root, err = layout.Find(t.Context(), ocitest.ArtifactType, "")
		}
		if err == nil {
			err = ocitest.Verify(t, layout, root, signer.PublicKey())
		}
		if _, known := failure.KindOf(err); !known && (err != nil || root.Digest != genuine.Digest) {
			t.Errorf("found %s, %v", root.Digest, err)
		}
	})
}

func BenchmarkVerifyContent(b *testing.B) {
	const size = 256 << 20
	layout, root := ocitest.Write(b, b.TempDir(), make([]byte, size))
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		must(oci.VerifyContent(b.Context(), layout, root, nil))
	}
}
