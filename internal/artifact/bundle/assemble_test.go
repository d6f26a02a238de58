package bundle_test

import (
	"archive/tar"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Their sizes lie on each side of a tar's block.
var pieces = []string{"a", "", strings.Repeat("b", 511), strings.Repeat("c", 512), strings.Repeat("d", 513), "a"}

// packPieces packs /parts and /tar, both made of pieces, once change has had them.
func packPieces(t *testing.T, change func(parts, archive *bundle.Entry)) (*buildtest.Built, error) {
	blobs := ocitest.Must(store.Open(t.TempDir()))
	defer blobs.Close()
	parts := bundle.Entry{Entry: layout.NewFile("/parts", 0o600, store.BlobOf([]byte(strings.Join(pieces, ""))))}
	var members []bundle.TarMember
	for i, piece := range pieces {
		blob := ocitest.Must(blobs.Put(strings.NewReader(piece)))
		parts.Parts = append(parts.Parts, blob)
		members = append(members, bundle.TarMember{Name: strings.Repeat("n", 100-i), Size: blob.Size, Digest: blob.Digest})
	}
	archive := bundle.NewTar("/tar", 0o644, members)
	change(&parts, &archive)
	config := bundle.Config{
		Name: "edge", Arch: rke2.AMD64, RKE2: bundle.RKE2{Version: ocitest.Must(rke2.ParseVersion("v1.34.3+rke2r1"))},
		Entries: []bundle.Entry{parts, archive},
	}
	return buildtest.Pack(t, blobs, []bundle.Part{{Config: config, Lock: []byte("lock"), SBOM: []byte("{}")}}, ocitest.NewSigner(t))
}

func TestFilesAreAssembledFromLayersThatAreStoredOnce(t *testing.T) {
	t.Parallel()
	built := ocitest.Must(packPieces(t, func(_, _ *bundle.Entry) {}))
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	if err := built.Check(t.Context()); err != nil || len(platform.Layers) != 2+4 {
		t.Errorf("%d layers: %v", len(platform.Layers), err)
	}
	node := built.Extract(t, rke2.AMD64, rke2.Agent)
	if got := node.Read("/parts"); got != strings.Join(pieces, "") {
		t.Errorf("/parts holds %q", got)
	}
	data := node.Read("/tar")
	var got []string
	for members := tar.NewReader(strings.NewReader(data)); ; got = append(got, string(ocitest.Must(io.ReadAll(members)))) {
		if _, err := members.Next(); err == io.EOF {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, pieces) || int64(len(data)) != platform.Entries[1].Size {
		t.Errorf("/tar has %d bytes, not %d, or the wrong members: %q", len(data), platform.Entries[1].Size, got)
	}
}

func TestAnAssembledFileFailsWithADamagedOrMissingLayer(t *testing.T) {
	t.Parallel()
	built := ocitest.Must(packPieces(t, func(_, _ *bundle.Entry) {}))
	platform, path := ocitest.Must(built.Platform(t.Context(), rke2.AMD64)), oci.BlobPath(built.Dir, store.BlobOf([]byte(pieces[3])).Digest)
	for _, damage := range []func(){func() { ocitest.FlipByte(t, path) }, func() { _ = os.Remove(path) }} {
		damage()
		for _, entry := range platform.Entries {
			expect.Error(t, platform.Extract(t.Context(), []bundle.Entry{entry}, t.TempDir(), nil), failure.Verification)
		}
	}

	built = ocitest.Must(packPieces(t, func(parts, _ *bundle.Entry) { slices.Reverse(parts.Parts) }))
	platform = ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	expect.Error(t, platform.Extract(t.Context(), platform.Entries, t.TempDir(), nil), failure.Verification, "/parts")
}

func TestAnUnsoundRecipeIsRefused(t *testing.T) {
	t.Parallel()
	for text, change := range map[string]func(parts, archive *bundle.Entry){
		"its layers make":   func(parts, _ *bundle.Entry) { parts.Size++ },
		"more than one way": func(parts, archive *bundle.Entry) { archive.Parts = parts.Parts },
		"../escape":         func(_, archive *bundle.Entry) { archive.Tar[0].Name = "../escape" },
		"at most 100 bytes": func(_, archive *bundle.Entry) { archive.Tar[0].Name += "n" },
		"a name of its own": func(_, archive *bundle.Entry) { archive.Tar[0].Name = archive.Tar[1].Name },
		"no layer holds":    func(_, archive *bundle.Entry) { archive.Tar[0].Size++ },
	} {
		built, err := packPieces(t, change)
		if err == nil {
			err = built.Check(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}
