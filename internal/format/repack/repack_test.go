package repack_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/dev/edits"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var (
	base, top = strings.Repeat("base ", 300_000), "top"
	config    = fmt.Sprintf(`{"architecture":"amd64","rootfs":{"diff_ids":[%q,%q,%[1]q]}}`, digest(base), digest(top))
)

const manifest = `[{"Config":"c.json","RepoTags":["rancher/a:v1","rancher/a:v2"],"Layers":["1","2","1"]}]`

func digest(text string) store.Digest { return store.BlobOf([]byte(text)).Digest }

// tarOf takes names and contents in turn.
func tarOf(members ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for member := range slices.Chunk(members, 2) {
		ocitest.Must(0, w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		ocitest.Must(io.WriteString(w, member[1]))
	}
	ocitest.Must(0, w.Close())
	return out.Bytes()
}

func gzipped(text string, level int) string {
	var out strings.Builder
	w := ocitest.Must(gzip.NewWriterLevel(&out, level))
	ocitest.Must(io.WriteString(w, text))
	ocitest.Must(0, w.Close())
	return out.String()
}

func scan(data []byte, name string) archive.Scanned {
	return ocitest.Must(archive.ScanImages(bytes.NewReader(data), name, rke2.MaxWindow))
}

func rewrite(t *testing.T, data []byte, name string, contents archive.Contents) ([]byte, error) {
	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	blobs := ocitest.Must(repack.Unpack(bytes.NewReader(data), name, space, func(store.Digest) bool { return true }))
	plan, err := repack.NewPlan(contents, blobs.Open)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = plan.Write(&out)
	return out.Bytes(), err
}

func TestEveryPackingOfTheSameImagesGivesOneArchive(t *testing.T) {
	t.Parallel()
	plain := tarOf("manifest.json", manifest, "c.json", config, "1", base, "2", top)
	contents := scan(plain, "a.tar").Contents
	// Bundles sign this digest, so it must never change.
	if want := digest(fmt.Sprintf(`[{"config":%q,"names":["rancher/a:v1","rancher/a:v2"]}]`, digest(config))); contents.Listing != want {
		t.Fatalf("the listing is %s, and not %s", contents.Listing, want)
	}
	want := ocitest.Must(rewrite(t, plain, "a.tar", contents))
	for name, data := range map[string][]byte{
		"gzip layers.tar":       tarOf("2", gzipped(top, 6), "1", gzipped(base, 6), "c.json", config, "manifest.json", manifest),
		"a large gzip.tar":      tarOf("manifest.json", manifest, "c.json", config, "1", gzipped(base, 0), "2", top),
		"an OCI layout.tar":     tarOf("manifest.json", manifest, "c.json", config, "1", base, "2", top, "oci-layout", "{}", "index.json", indexOf("docker.io/rancher/a:v1")),
		"the rewritten.tar.zst": want,
	} {
		found := scan(data, name).Contents
		if got, err := rewrite(t, data, name, found); err != nil || found.Listing != contents.Listing || !bytes.Equal(got, want) {
			t.Errorf("%s gives another archive, or the error %v", name, err)
		}
	}
	first := ocitest.Must(tar.NewReader(ocitest.Must(archive.Decompress(bytes.NewReader(want), ".zst"))).Next())
	if images := scan(want, ".zst").Images; first.Name != "manifest.json" || len(images[0].Layers) != 3 || images[0].Misspelt != "" {
		t.Errorf("the archive starts with %s, and has the images %+v", first.Name, images)
	}
}

func indexOf(name string) string {
	return fmt.Sprintf(`{"manifests":[{"annotations":{"io.containerd.image.name":%q}}]}`, name)
}

func TestAnArchiveWhoseIndexHasMoreNamesHasNoContents(t *testing.T) {
	t.Parallel()
	data := tarOf("manifest.json", manifest, "c.json", config, "1", base, "2", top, "oci-layout", "{}", "index.json", indexOf("docker.io/rancher/a@"+string(digest(""))))
	if contents := scan(data, "a.tar").Contents; contents != (archive.Contents{}) {
		t.Errorf("a rewritten archive would lose a name, and yet the archive has the contents %v", contents)
	}
}

func TestOnlyTheSignedContentsAreWritten(t *testing.T) {
	t.Parallel()
	good := tarOf("manifest.json", manifest, "c.json", config, "1", base, "2", top)
	contents := scan(good, "a.tar").Contents
	for _, other := range [][]byte{
		tarOf("manifest.json", strings.Replace(manifest, "v2", "v3", 1), "c.json", config, "1", base, "2", top),
		tarOf("manifest.json", manifest, "c.json", config+" ", "1", base, "2", top),
		tarOf("manifest.json", manifest, "c.json", config, "1", base, "2", "pot"),
	} {
		_, err := rewrite(t, other, "a.tar", contents)
		expect.Error(t, err, failure.Verification, "holds nothing that unpacks to")
	}

	_, err := rewrite(t, good, "a.tar", archive.Contents{Listing: contents.Listing, Size: contents.Size - 1})
	expect.Error(t, err, failure.Verification, "where there is room for")

	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	blobs := ocitest.Must(repack.Unpack(bytes.NewReader(good), "a.tar", space, func(store.Digest) bool { return true }))
	blobs[digest(top)] = io.NewSectionReader(strings.NewReader("pot"), 0, 3)
	expect.Error(t, ocitest.Must(repack.NewPlan(contents, blobs.Open)).Write(io.Discard), failure.Verification, string(digest(top)))
}

func TestLayersThatDoNotStateTheirSizeAreWritten(t *testing.T) {
	t.Parallel()
	layer := string(edits.Program(rand.New(rand.NewPCG(1, 1)), 4<<20))
	config := fmt.Sprintf(`{"rootfs":{"diff_ids":[%q]}}`, digest(layer))
	for name, packed := range map[string]string{
		"zstd":                 string(ocitest.Must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))).EncodeAll([]byte(layer), nil)),
		"several gzip members": gzipped(layer, 1) + gzipped("", 1),
	} {
		data := tarOf("c.json", config, "1", packed, "manifest.json", `[{"Config":"c.json","Layers":["1"]}]`)
		if _, err := rewrite(t, data, "a.tar", scan(data, "a.tar").Contents); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
