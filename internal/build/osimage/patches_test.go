package osimage_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func TestTheMarkerNamesTheVersionAndEveryEncoder(t *testing.T) {
	t.Parallel()
	want := fmt.Sprintf("version %d for an update, with the encoders %s.", patch.Version, strings.Trim(fmt.Sprint(patch.Encoders()), "[]"))
	if got := update.Marker; !strings.HasSuffix(got, want) {
		t.Errorf("update.Marker is %q, and should end in %q", got, want)
	}
}

func TestAnEncoderIsSharedOnlyWithTheSameLibrary(t *testing.T) {
	t.Parallel()
	built := func(goVersion, library string, replace *debug.Module) *debug.BuildInfo {
		return &debug.BuildInfo{GoVersion: goVersion, Deps: []*debug.Module{{Path: "github.com/klauspost/compress", Version: library, Replace: replace}}}
	}
	for other, want := range map[*debug.BuildInfo][2]bool{
		built("go1.26.1", "v1.20.0", nil):             {true, true},
		built("go1.27.0", "v1.20.0", nil):             {false, true},
		built("go1.26.1", "v1.21.0", nil):             {true, false},
		built("go1.26.1", "v1.20.0", &debug.Module{}): {true, false},
	} {
		shared := osimage.SharedEncoders(built("go1.26.1", "v1.20.0", nil), other)
		if got := [2]bool{slices.Contains(shared, patch.Deflate(6)), slices.Contains(shared, patch.Archive)}; got != want {
			t.Errorf("with %s, the shared encoders are %v", other, shared)
		}
	}
}

func TestARootFollowsPatchesOnlyIfItsProgramSaysSo(t *testing.T) {
	t.Parallel()
	program := ocitest.Must(os.ReadFile(ocitest.Must(os.Executable())))
	if patches := ocitest.Must(osimage.PatchesOf(program)); patches == nil || patches.Encoders[patch.Deflate(6)] != ocitest.Must(patch.Deflate(6).Fingerprint()) {
		t.Errorf("this program has %+v", patches)
	}
	older := bytes.ReplaceAll(program, []byte(update.Marker), make([]byte, len(update.Marker)))
	for _, other := range [][]byte{older, append(fakeos.ELF(rke2.AMD64, elf.ET_EXEC), update.Marker...)} {
		if patches := ocitest.Must(osimage.PatchesOf(other)); patches != nil {
			t.Errorf("a program that is not known to follow patches has %+v", patches)
		}
	}
}

func TestARootHoldsTheSameImagesRepackedUnlessUpstreamsDoNotCompress(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.34.3}\nos: {base: ./base.tar, login: none}")
	p.Write("base.tar", string(fakeos.Tar(rke2.AMD64)))
	layer := upstream.Runnable{Layer: append(fakeos.Tar(rke2.AMD64), bytes.Repeat([]byte("compresses"), 500_000)...)}
	p.Must(p.Upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1", Payload: 200 << 10, Runnable: map[string]upstream.Runnable{"hardened-kubernetes": layer}}))
	build := func() (*buildtest.Built, artifact.Artifact) {
		built := ocitest.Must(p.Build(buildtest.Options{Disk: true}))
		return built, ocitest.Must(artifact.OpenUpdate(t.Context(), built.Dir+"/..", nil))
	}
	// Root ignores modes, so a file in place of the cache's directory for new blobs makes it read-only.
	p.MustBuild()
	partial := filepath.Join(p.Cache, "partial")
	p.Must(errors.Join(os.RemoveAll(partial), os.WriteFile(partial, nil, 0o644)))
	_, readOnly := build()
	p.Must(os.Remove(partial))
	built, a := build()
	if readOnly.Root.Digest != a.Root.Digest {
		t.Error("a read-only cache gives another update")
	}
	if _, cached := build(); cached.Root.Digest != a.Root.Digest {
		t.Error("the cached archive gives another update")
	}
	var root bytes.Buffer
	p.Must(ocitest.Must(ocitest.Must(a.Update()).Platform(t.Context(), rke2.AMD64)).WriteRoot(t.Context(), &root))
	image := io.NewSectionReader(bytes.NewReader(root.Bytes()), 0, int64(root.Len()))
	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	// stored maps each blob of each archive in the root to that archive's digest.
	stored := map[store.Digest]store.Digest{}
	for _, e := range ocitest.Must(squashfs.Survey(image)) {
		if file := root.Bytes()[e.Offset:][:e.Length]; e.Table == "" && archive.Suffix(file) == ".zst" && !e.Blocks[0].Compressed {
			for blob := range ocitest.Must(repack.Unpack(bytes.NewReader(file), ".zst", space, func(store.Digest) bool { return true })) {
				stored[blob] = store.BlobOf(file).Digest
			}
		}
	}
	var found []string
	for _, layer := range ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Layers {
		if contents, ok := bundle.ContentsOf(layer); ok && stored[contents.Listing] != "" {
			found = append(found, fmt.Sprint(strings.Contains(layer.Name(), "core"), stored[contents.Listing] != layer.Digest))
		}
	}
	if slices.Sort(found); !slices.Equal(found, []string{"false false", "true true"}) || stored[store.BlobOf(layer.Layer).Digest] == "" {
		t.Errorf("core alone should be repacked, with its layer; whether each archive is core and is repacked: %q", found)
	}
}
