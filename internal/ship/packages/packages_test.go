package packages

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func imageDocument(name, syftVersion string) Document {
	found := `{"bomFormat": "CycloneDX", "specVersion": "1.6", "metadata": {"component": {}, "tools": {"components": [{"name": "syft", "version": "` + syftVersion + `"}]}}}`
	about := imageComponent(ocitest.Must(imageref.Parse(name)), store.BlobOf([]byte(name)).Digest)
	return ocitest.Must(newDocument(KindImage, rke2.AMD64, about, []byte(found), false))
}

func TestAttachedDocumentsComeBackAsOneWholeRun(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "arch: [amd64, arm64]\nrke2: {version: v1.34.3+rke2r1}\n")
	built := p.MustBuild()
	a := ocitest.Must(artifact.OpenLayout(t.Context(), built.Dir, ""))
	run := func(version string) []Document {
		parts := []Document{imageDocument("reg.test/a:v1", version), imageDocument("reg.test/b:v1", version)}
		scanner := Scanner{syft: syft{version: version}}
		return append([]Document{ocitest.Must(scanner.linked(t.Context(), ocitest.Must(built.Platform(t.Context(), rke2.AMD64)), parts))}, parts...)
	}
	attach := func(docs ...Document) { ocitest.Must(Attach(t.Context(), a, docs, p.Signer)) }
	keys, older, newer := []*sign.PublicKey{built.Key}, run("1.9.0"), run("1.44.0")

	_, err := Attached(t.Context(), a, rke2.AMD64, keys)
	expect.Error(t, err, failure.Input, "no attached SBOM")
	attach(newer[:2]...)
	ocitest.Must(Attach(t.Context(), a, newer[2:], ocitest.NewSigner(t)))
	_, err = Attached(t.Context(), a, rke2.AMD64, keys)
	expect.Error(t, err, failure.Verification, "is not attached with it")
	attach(slices.Concat(newer, older)...)
	got := ocitest.Must(Attached(t.Context(), a, rke2.AMD64, keys))
	if !slices.EqualFunc(got, newer, func(a, b Document) bool { return string(a.data) == string(b.data) && a.Cached }) {
		t.Errorf("got %+v", got)
	}
	_, err = Attached(t.Context(), a, "", keys)
	expect.Error(t, err, failure.Verification, "no SBOM for arm64")
}

func TestSaveReplacesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	dir, first, second := t.TempDir(), imageDocument("reg.test/a_b:v1", "1"), imageDocument("reg.test/a/b:v1", "1")
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := func(names ...string) {
		t.Helper()
		var got []string
		for _, entry := range ocitest.Must(os.ReadDir(dir)) {
			got = append(got, entry.Name())
		}
		if !slices.Equal(got, slices.Sorted(slices.Values(names))) {
			t.Errorf("the directory holds %q, want %q", got, names)
		}
	}
	write(first.File, first.data)
	write("copy.cdx.json", first.data)
	write(second.File, []byte("notes"))
	expect.Error(t, Save(dir, []Document{second}, userfile.Guard{}), failure.Input, "is not from `bundler sbom`")
	want(first.File, second.File, "copy.cdx.json")
	if err := Save(dir, []Document{second}, userfile.Guard{Force: true}); err != nil {
		t.Fatal(err)
	}
	want(second.File, "copy.cdx.json")
}

func TestADocumentCannotNameAFileElsewhere(t *testing.T) {
	t.Parallel()
	bom := &cdx.BOM{Metadata: &cdx.Metadata{Component: &cdx.Component{}}}
	if doc := describe(bom, "../../x", "/y", nil); !filepath.IsLocal(doc.File) || filepath.Base(doc.File) != doc.File {
		t.Errorf("its file is %q", doc.File)
	}
}
