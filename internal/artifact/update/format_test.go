package update_test

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

// storedPart is what testdata/v1 holds. Those files never change.
func storedPart() updatetest.Part {
	return updatetest.Part{Root: bytes.Repeat([]byte("root"), 2048), Image: []byte("kernel image")}
}

func stored(t testing.TB) *update.Update {
	file := ocitest.Must(export.Open(t.Context(), "../../../testdata/v1/update/update.tar"))
	t.Cleanup(func() { _ = file.Close() })
	return ocitest.Must(update.Open(t.Context(), file, ocitest.Must(file.Find(t.Context(), update.ArtifactType, ""))))
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	u, key := stored(t), ocitest.Must(sign.LoadPublicKey(t.Context(), "../../../testdata/v1/update/key.pub"))
	if _, err := oci.VerifySignature(t.Context(), u.Source, u.Root, []*sign.PublicKey{key}); err != nil {
		t.Error(err)
	}
	p := platform(t, u, rke2.AMD64)
	gives(t, p, storedPart())
	if p.Name != "edge" || p.OSVersion != 7 || p.Kernel != "6.1.0" || p.Settings.RKE2.Version.String() != "v1.34.3+rke2r1" ||
		p.Root != updatetest.RootOf(t, storedPart().Root) || !slices.Equal(p.Keys, []string{key.ID()}) || p.SecureBoot.Subject != "CN=db" {
		t.Errorf("read %+v", p.Config)
	}
}

// A node of an earlier release must find the chunks that a later builder leaves out.
func TestTheCutsOfVersion1NeverMove(t *testing.T) {
	t.Parallel()
	root := slices.Concat(updatetest.Bytes(1, 4*mib), make([]byte, 5*mib))
	var sizes []int64
	for _, chunk := range platform(t, write(t, updatetest.Part{Root: root, Image: []byte("x")}), rke2.AMD64).Chunks() {
		sizes = append(sizes, chunk.Size)
	}
	if want := []int64{128 << 10, 808357, 763523, 1844254, 4 << 20, 1695674, 1}; !slices.Equal(sizes, want) {
		t.Errorf("the chunks have %v bytes, not %v", sizes, want)
	}
}

// documents returns the stored update's manifest and config.
func documents(t testing.TB) (manifest oci.Manifest, config []byte) {
	u := stored(t)
	index := ocitest.Must(oci.ReadJSON[oci.Index](t.Context(), u.Source, u.Root, oci.MaxManifestSize))
	manifest = ocitest.Must(oci.ReadJSON[oci.Manifest](t.Context(), u.Source, index.Manifests[0], oci.MaxManifestSize))
	return manifest, ocitest.Must(oci.ReadAll(t.Context(), u.Source, manifest.Config, mib))
}

// readWith reads all of the stored update, with another config.
func readWith(t *testing.T, config []byte) error {
	manifest, _ := documents(t)
	dir, part := t.TempDir(), storedPart()
	layout := ocitest.Must(oci.NewWriter(dir))
	defer layout.Abort()
	ocitest.Must(layout.Put("", part.Root))
	ocitest.Must(layout.Put("", part.Image))
	manifest.Config = ocitest.Must(layout.Put(manifest.Config.MediaType, config))
	listed := ocitest.Must(layout.Put(oci.MediaTypeManifest, ocitest.Must(json.Marshal(manifest))))
	listed.Platform = &oci.Platform{OS: "linux", Architecture: "amd64"}
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, ArtifactType: update.ArtifactType, Manifests: []oci.Descriptor{listed}}
	root := ocitest.Must(layout.Put(oci.MediaTypeIndex, ocitest.Must(json.Marshal(index))))
	if err := layout.Commit(root, nil); err != nil {
		t.Fatal(err)
	}
	p, err := ocitest.Must(update.Open(t.Context(), ocitest.Must(oci.OpenLayout(dir)), root)).Platform(t.Context(), rke2.AMD64)
	if err != nil {
		return err
	}
	p.Objections(&p.Config, nil)
	if _, err := p.ReadImage(t.Context()); err != nil {
		return err
	}
	return p.WriteRoot(t.Context(), io.Discard)
}

func TestAConfigIsReadOrRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	_, config := documents(t)
	with := func(old, next string) error { return readWith(t, bytes.Replace(config, []byte(old), []byte(next), 1)) }
	if err := with(`{`, `{"later":true,`); err != nil {
		t.Errorf("a key of a later release: %v", err)
	}
	fails(t, with(`"version":1`, `"version":3,"root":"another shape"`), failure.Input, "version 3 of its format")
	fails(t, with(`"version":1,`, ``), failure.Verification, "no version")
	fails(t, with(`{`, `[`), failure.Verification, "malformed")
	fails(t, with(`"amd64"`, `"arm64"`), failure.Verification, `is for "arm64"`)
	fails(t, with(`"blocks":2`, `"blocks":3`), failure.Verification, "its config says 3 blocks")
	fails(t, with(`"size":12`, `"size":1000000000000`), failure.Verification, "its kernel image has 12 bytes")
}

func FuzzConfig(f *testing.F) {
	_, config := documents(f)
	for _, seed := range [][]byte{config, config[:len(config)/2], []byte(`{"version":1,"arch":"amd64","secureBoot":{}}`), []byte("null")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, config []byte) {
		err := readWith(t, config)
		if _, refused := failure.KindOf(err); err != nil && !refused {
			t.Errorf("the error has no kind: %v", err)
		}
	})
}
