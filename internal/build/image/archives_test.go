package image

import (
	"bytes"
	"io"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnArchiveHoldsTheOriginalIndexAndOnlyTheNodesPlatform(t *testing.T) {
	t.Parallel()
	for _, spec := range []images.Spec{{Attestation: true}, {Docker: true}, {Nested: true}, {Single: true}} {
		f := newFixture(t)
		digest := f.Publish(app, spec)
		a := f.archives(app)[0]
		if !regexp.MustCompile(`^/var/lib/rancher/rke2/agent/images/bundler-images\.linux-amd64\.[0-9a-f]{12}\.tar$`).MatchString(a.path) {
			t.Errorf("named %s", a.path)
		}
		if !slices.Equal(a.order[:3], []string{"manifest.json", "oci-layout", "index.json"}) || !maps.Equal(a.names(), map[string]store.Digest{app: digest}) {
			t.Errorf("%+v: holds %v, as %v", spec, a.order, a.names())
		}
		want := map[string][]byte{}
		for i, part := range spec.Parts(app) {
			// The first three are amd64's layer, config and manifest.
			if i < 3 || part.IsIndex() {
				want["blobs/sha256/"+part.Digest.Hex()] = part.Data
			}
		}
		for _, name := range a.order[:3] {
			delete(a.files, name)
		}
		if !maps.EqualFunc(a.files, want, bytes.Equal) {
			t.Errorf("%+v: holds %v, want %v", spec, a.order[3:], slices.Collect(maps.Keys(want)))
		}
	}
}

func TestEachImageHasOneArchiveWithAllItsNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := f.Publish(app, images.Spec{Layers: []string{"old"}})
	current, second, bare := f.Publish(app, images.Spec{}), f.Publish(repo+":v2", images.Spec{}), f.Publish(repo+":v3", images.Spec{})
	refs := []string{app, app + "@" + string(old), repo + ":v2@" + string(second), repo + "@" + string(bare), repo + "@" + string(second), repo + ":v2"}
	archives := f.archives(refs...)
	invented := func(digest store.Digest) string { return repo + ":bundler-" + digest.Short() }
	want := map[store.Digest][]string{
		current: {app},
		old:     {invented(old), repo + "@" + string(old)},
		second:  {invented(second), repo + ":v2", repo + "@" + string(second)},
		bare:    {invented(bare), repo + "@" + string(bare)},
	}
	got := map[store.Digest][]string{}
	for _, a := range archives {
		for _, d := range decode[oci.Index](a.files["index.json"]).Manifests {
			got[d.Digest] = append(got[d.Digest], d.Annotations[oci.AnnotationImageName])
		}
		if saved := decode[[]savedImage](a.files["manifest.json"]); len(saved) != 1 {
			t.Errorf("%s holds %v", a.path, saved)
		}
	}
	if len(archives) != len(want) || !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%d archives with %v\nwant %v", len(archives), got, want)
	}

	slices.Reverse(refs)
	f.emptyCache()
	for i, again := range f.archives(refs...) {
		if again.path != archives[i].path || !bytes.Equal(again.data, archives[i].data) {
			t.Errorf("%s depends on the order of the images", again.path)
		}
	}
}

func TestASmallImageChangesWithoutTheLargeOneBesideIt(t *testing.T) {
	if testing.Short() {
		t.Skip("pulls a large image")
	}
	t.Parallel()
	const large, smallSize = "zz.example.com/large:v1", 16 << 10
	f := newFixture(t)
	f.Publish(large, images.Spec{LayerSize: 4 << 20})
	f.Publish(app, images.Spec{Layers: []string{"old"}, LayerSize: smallSize})
	before := f.archives(app, large)
	f.Publish(app, images.Spec{Layers: []string{"new"}, LayerSize: smallSize})
	after := f.archives(app, large)

	if after[1].path != before[1].path || !bytes.Equal(after[1].data, before[1].data) || f.archives(large)[0].path != before[1].path {
		t.Errorf("the large image's archive %s depends on the small image", before[1].path)
	}
	if after[0].path == before[0].path {
		t.Error("other content has the same name, so RKE2 would not import it")
	}
	if size := len(after[0].data); size > smallSize+12<<10 {
		t.Errorf("an image of %d bytes costs a node %d", smallSize, size)
	}
}

// RKE2 looks for its runtime image in every archive, with this reader.
func TestTheRuntimeFinderReadsEveryArchive(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const runtime = "docker.io/rancher/rke2-runtime:v1.34.3-rke2r1"
	f.Publish(runtime, images.Spec{Layers: []string{"base", "kubelet"}})
	digest := f.Publish(app, images.Spec{Layers: []string{"base", "program"}})
	archives := f.archives(runtime, app+"@"+string(digest))
	for i, c := range []struct{ tag, file string }{{"rancher/rke2-runtime:v1.34.3-rke2r1", "kubelet"}, {app, "program"}} {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archives[i].data)), nil }
		tag := must(name.NewTag(c.tag))
		files := must(io.ReadAll(mutate.Extract(must(tarball.Image(open, &tag)))))
		if !bytes.Contains(files, []byte(c.file)) || !bytes.Contains(files, []byte("base")) {
			t.Errorf("%s lacks a file", c.tag)
		}
		tag = must(name.NewTag("example.com/other:v1"))
		if _, err := tarball.Image(open, &tag); err == nil || !regexp.MustCompile("tag .* not found").MatchString(err.Error()) {
			t.Errorf("for a tag that is not there: %v", err)
		}
	}
}

func TestSharedAndEmptyLayersAreMembersOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Put(app, altered(images.Spec{Single: true}.Parts(app), func(m *oci.Manifest) {
		nothing := oci.Describe("application/vnd.oci.image.layer.v1.tar", nil)
		m.Layers = append(m.Layers, nothing, m.Layers[0], nothing)
	})...)
	a := f.archives(app)[0]
	if data, held := a.files["blobs/sha256/"+empty.Digest.Hex()]; !held || len(data) != 0 || len(a.order) != 7 {
		t.Errorf("holds %v", a.order)
	}
}

func TestAnImageThatLacksTheArchitectureIsInNoArchive(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Generate(images.Spec{Arches: []string{"arm64"}})
	if archives := f.archives(app); len(archives) != 0 {
		t.Errorf("got %s", archives[0].path)
	}
}
