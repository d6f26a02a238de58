package archive_test

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/archive"
)

func TestAScanCollectsADirectoryIfTheManifestComesFirst(t *testing.T) {
	t.Parallel()
	plain := pack(t, file("charts/a", "old"), file("bin/tool", strings.Repeat("x", 2<<20)), file("charts/b", "b"))
	upper := pack(t, file("charts/a", "new"), file("bin/zeros", string(make([]byte, 1<<16))))
	members := []member{
		file("manifest.json", `[{"Config":"c","RepoTags":["other:1"],"Layers":["3"]},{"Config":"c","RepoTags":["wanted:1"],"Layers":["1","2"]}]`),
		file("2", string(compress(t, ".gz", upper))), file("c", "{}"), file("3", string(pack(t, file("charts/c", "c")))), file("1", string(plain)),
	}
	dir := archive.Directory{Path: "charts", In: func(image archive.Image) bool { return image.RepoTags[0] == "wanted:1" }}
	want := map[string][]byte{"a": []byte("new"), "b": []byte("b")}
	size := int64(len(plain) + len(upper) + len(members[2].body) + len(members[3].body))
	for _, suffix := range []string{"", ".gz", ".zst"} {
		got := ocitest.Must(archive.ScanImagesFor(bytes.NewReader(compress(t, suffix, pack(t, members...))), "a.tar"+suffix, 32<<20, dir))
		if !reflect.DeepEqual(got.Files, want) || got.Contents.Size != size {
			t.Errorf("%q: got %q and the size %d, want %d", suffix, got.Files, got.Contents.Size, size)
		}
	}

	slices.Reverse(members)
	data := pack(t, members...)
	late := ocitest.Must(archive.ScanImagesFor(bytes.NewReader(data), "a.tar", 32<<20, dir))
	if got := ocitest.Must(archive.ImageFiles(bytes.NewReader(data), "a.tar", late.Images[1], "charts")); late.Files != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("with the manifest last, the scan gave %q and a second pass %q", late.Files, got)
	}
}

func TestAScanNoticesACutInALayerThatItSkips(t *testing.T) {
	t.Parallel()
	data := pack(t, file("manifest.json", `[{"Config":"c","Layers":["1"]}]`), file("c", "{}"), file("1", strings.Repeat("x", 2<<20)))
	for _, suffix := range []string{"", ".gz", ".zst"} {
		_, err := archive.ScanImages(bytes.NewReader(compress(t, suffix, data[:len(data)/2])), "a.tar"+suffix, 32<<20)
		wantError(t, err, "not a whole tar archive")
	}
}
