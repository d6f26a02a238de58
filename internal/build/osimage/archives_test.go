package osimage_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// partWith stores an archive of one image, whose config names the layer claimed, and returns a part that has only it.
func partWith(cache *store.Store, layer, claimed string) bundle.Part {
	var packed bytes.Buffer
	ocitest.Must(0, patch.Archive.Encode(&packed, func(w io.Writer) error {
		out := tar.NewWriter(w)
		for _, member := range [][2]string{
			{"layer", layer},
			{"c.json", fmt.Sprintf(`{"architecture":"amd64","rootfs":{"diff_ids":[%q]}}`, store.BlobOf([]byte(claimed)).Digest)},
			{"manifest.json", `[{"Config":"c.json","RepoTags":["rancher/a:v1"],"Layers":["layer"]}]`},
		} {
			ocitest.Must(0, out.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
			ocitest.Must(io.WriteString(out, member[1]))
		}
		return out.Close()
	}))
	const name = layout.ImagesDir + "/rke2-images-core.tar.zst"
	blob := ocitest.Must(cache.Put(bytes.NewReader(packed.Bytes())))
	return bundle.Part{
		Config:   bundle.Config{Arch: rke2.AMD64, Entries: []bundle.Entry{{Entry: layout.NewFile(name, 0o644, blob)}}},
		Contents: map[store.Digest]archive.Contents{blob.Digest: ocitest.Must(archive.ScanImages(&packed, name, rke2.MaxWindow)).Contents},
	}
}

func newRepacker(t *testing.T, log *strings.Builder) osimage.Repacker {
	open := func() *store.Store {
		s := ocitest.Must(store.Open(t.TempDir()))
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	logf := func(format string, args ...any) { fmt.Fprintf(log, format+"\n", args...) }
	return osimage.Repacker{Cache: open(), Spare: open(), Dir: t.TempDir(), Stepf: logf, Warnf: logf}
}

func TestARepackedArchiveIsReusedOnlyByTheProgramThatPackedIt(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	r, layer := newRepacker(t, &log), strings.Repeat("layer", 1<<20)
	part := partWith(r.Cache, layer, layer)
	for i, step := range []struct {
		program store.Digest
		packs   bool
	}{{"a", true}, {"a", false}, {"b", true}, {"", true}, {"", true}} {
		log.Reset()
		r.Program = step.program
		opened := ocitest.Must(r.Open(t.Context(), part))
		if strings.HasPrefix(log.String(), "Packing") != step.packs || opened.Entries[0].Digest == part.Config.Entries[0].Digest {
			t.Errorf("step %d, %+v, gave %s, and said %q", i, step, opened.Entries[0].Digest, &log)
		}
	}
}

func TestAnArchiveWhoseConfigNamesAnotherLayerStaysAsItIs(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	r := newRepacker(t, &log)
	part := partWith(r.Cache, strings.Repeat("layer", 1<<20), "another")
	opened := ocitest.Must(r.Open(t.Context(), part))
	if opened.Entries[0].Digest != part.Config.Entries[0].Digest || !strings.Contains(log.String(), "as upstream packed it") {
		t.Errorf("the root would hold %s, and the build said %q", opened.Entries[0].Digest, &log)
	}
}
