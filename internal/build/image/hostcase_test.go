package image_test

import (
	"archive/tar"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const podsProfile = "rke2: {version: v1.35.7+rke2r1}\naddons: [{name: app, manifests: pods.yaml}]\n"

func podWith(refs ...string) string {
	text := "apiVersion: v1\nkind: Pod\nmetadata: {name: app, namespace: default}\nspec:\n  containers:\n"
	for i, ref := range refs {
		text += "    - {name: " + string(rune('a'+i)) + ", image: '" + ref + "'}\n"
	}
	return text
}

// importedNames returns the names that containerd gives the images in bundler's archives.
func importedNames(t *testing.T, built *buildtest.Built) (names []string) {
	node := string(built.Extract(t, rke2.AMD64, rke2.Agent))
	for _, path := range ocitest.Must(filepath.Glob(node + layout.ImagesDir + "/bundler-images.*")) {
		members := tar.NewReader(strings.NewReader(string(ocitest.Must(os.ReadFile(path)))))
		for name := ""; name != "index.json"; {
			name = ocitest.Must(members.Next()).Name
		}
		var index oci.Index
		if err := json.NewDecoder(members).Decode(&index); err != nil {
			t.Fatal(err)
		}
		for _, d := range index.Manifests {
			names = append(names, d.Annotations[oci.AnnotationImageName])
		}
	}
	slices.Sort(names)
	return names
}

func TestAnImageIsArchivedUnderThePodsSpellingOfItsHost(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: v1.35.7+rke2r1}")
	p.Registry.Publish("registry.example.com/app:1", images.Spec{})
	p.Registry.Publish("docker.io/library/redis:7", images.Spec{})
	want := []string{"Docker.io/redis:7", "Registry.Example.com/app:1", "registry.example.com/app:1"}
	// Neither an excluded image nor a value that only looks like one is published, so pulling either would fail.
	p.Write("pods.yaml", podWith(append(want, "Other.Example.com/a:1", "other.example.com/b:1")...)+
		"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: app, namespace: default}\ndata: {image: 'MyOrg/app:1', source: 'GitHub.com/a/b:v1'}\n")
	p.SetProfile(podsProfile + "images: {exclude: [other.example.com/a, OTHER.example.com/b]}")
	built := p.MustBuild()
	if got := importedNames(t, built); !slices.Equal(got, want) || len(built.Lock.AbsentImages) > 0 {
		t.Errorf("the archives name %q, want %q; wrongly guessed %q", got, want, built.Lock.AbsentImages)
	}

	paths := ocitest.Must(ocitest.Must(catalog.Open(t.Context(), built.Bundle)).Assembled()).Paths("site")
	for origin, path := range paths {
		if !imageref.ValidRepository(path) || origin.Repository == "app" && !strings.HasSuffix(path, "/registry.example.com/app") {
			t.Errorf("push --images would put %v at %s", origin, path)
		}
	}
}

// Commit 6d66fa4 wrote every host to the lock in lower case.
func TestAnImageKeepsItsPinWhenItsHostGainsCapitals(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: v1.35.7+rke2r1}")
	pinned := p.Registry.Publish("registry.example.com/app:1", images.Spec{})
	p.Write("pods.yaml", podWith("registry.example.com/app:1"))
	p.SetProfile(podsProfile)
	p.MustBuild()

	p.Registry.Publish("registry.example.com/app:1", images.Spec{Layers: []string{"newer"}})
	p.Write("pods.yaml", podWith("Registry.Example.com/app:1"))
	_, err := p.Build(buildtest.Options{Locked: true})
	expect.Error(t, err, resolve.ErrStale)
	if got := p.MustBuild().Lock.Images; len(got) != 1 || got[0].Ref != "Registry.Example.com/app:1" || got[0].Digest != pinned {
		t.Errorf("the lock pins %+v, want the new spelling at %s", got, pinned)
	}
}
