package catalog

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// tarOf packs files. Content that starts with "-> " makes a symlink.
func tarOf(files map[string]string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header, content := &tar.Header{Name: name, Size: int64(len(files[name]))}, files[name]
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			header, content = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, ""
		}
		ocitest.Must(0, w.WriteHeader(header))
		ocitest.Must(w.Write([]byte(content)))
	}
	ocitest.Must(0, w.Close())
	return out.Bytes()
}

func imagesIn(data []byte) ([]Image, error) {
	held, err := scan(bytes.NewReader(data), "x.tar", nil)
	if err != nil {
		return nil, err
	}
	return held.images(func(imageref.Reference) bool { return false })
}

// layoutOf is what a recent Docker saves. The last of parts is the root.
func layoutOf(parts ...oci.Content) []byte {
	root := parts[len(parts)-1].Descriptor
	root.Annotations = map[string]string{oci.AnnotationImageName: "docker.io/rancher/x:v1", oci.AnnotationRefName: "v1"}
	files := map[string]string{
		"oci-layout":    `{"imageLayoutVersion":"1.0.0"}`,
		"index.json":    string(ocitest.Must(json.Marshal(oci.Index{SchemaVersion: 2, Manifests: []oci.Descriptor{root}}))),
		"manifest.json": fmt.Sprintf(`[{"Config":"blobs/sha256/%s","RepoTags":["rancher/x:v1"],"Layers":[]}]`, parts[0].Digest.Hex()),
	}
	for _, part := range parts {
		files["./blobs/sha256/"+part.Digest.Hex()] = string(part.Data)
	}
	return tarOf(files)
}

var saved = tarOf(map[string]string{
	"manifest.json": `[{"Config":"sha256:c","RepoTags":["x:v1"],"Layers":["a/layer.tar","z.tar.gz","b/layer.tar"]}]`,
	"sha256:c":      "{}", "a/layer.tar": "plain", "b/layer.tar": "-> ../a/layer.tar", "z.tar.gz": "\x1f\x8bpacked",
})

func TestASavedImageGetsTheSameManifestInEveryRelease(t *testing.T) {
	t.Parallel()
	entry := func(kind, content string) string {
		return fmt.Sprintf(`{"mediaType":"application/vnd.oci.image.%s","digest":%q,"size":%d}`, kind, oci.Describe("", []byte(content)).Digest, len(content))
	}
	plain := entry("layer.v1.tar", "plain")
	want := `{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":` + entry("config.v1+json", "{}") +
		`,"layers":[` + plain + "," + entry("layer.v1.tar+gzip", "\x1f\x8bpacked") + "," + plain + "]}"
	image := ocitest.Must(imagesIn(saved))[0]
	if got := string(image.Manifests[0].Data); got != want || image.Reference().String() != "docker.io/library/x:v1" || len(image.Blobs) != 3 {
		t.Errorf("%s has %d blobs and the manifest\n%s\nwant\n%s", image.Reference(), len(image.Blobs), got, want)
	}
}

func TestALayoutKeepsItsDigests(t *testing.T) {
	t.Parallel()
	// A layer, a config and a manifest for each of three architectures, and then the index.
	parts := images.Spec{Arches: []string{"amd64", "arm64", "s390x"}}.Parts("rancher/x:v1")
	amd64, arm64, index := parts[0:3], parts[3:6], parts[9:]
	merged := func(first, second []oci.Content) []Image {
		node := func(arch rke2.Arch, parts []oci.Content) imports {
			return imports{arch, []*Archive{{found: found{images: ocitest.Must(imagesIn(layoutOf(parts...)))}}}}
		}
		return ocitest.Must(merge([]imports{node(rke2.AMD64, first), node(rke2.ARM64, second)}, (*Archive).images))
	}

	// A manifest without its layers counts as absent.
	got := merged(slices.Concat(amd64, parts[8:]), slices.Concat(arm64, index))
	if len(got) != 1 || got[0].Root.Digest != index[0].Digest || len(got[0].Manifests) != 3 || got[0].Manifests[2].Digest != index[0].Digest || len(got[0].Lacks) != 1 {
		t.Errorf("one index for both gives %+v", got)
	}
	got = merged(amd64, arm64)
	if entries := ocitest.Must(got[0].Manifests[2].Decode()).Manifests; len(got) != 1 || entries[0].Digest != amd64[2].Digest || entries[1].Digest != arm64[2].Digest {
		t.Errorf("a manifest for each gives %+v", got)
	}
	if _, err := imagesIn(layoutOf(parts[1:3]...)); err == nil || !strings.Contains(err.Error(), "not there whole") {
		t.Errorf("an image without its layer gives %v", err)
	}
}

func TestEveryRepositoryHasItsOwnPathAndOneRuleLeadsThere(t *testing.T) {
	t.Parallel()
	want := map[Origin]string{
		{"docker.io", "team/app"}: "team/app", {"quay.io", "team/other"}: "team/other", {"ghcr.io", "quay.io/team/app"}: "quay.io/team/app",
		{"quay.io", "team/app"}: "quay.io/quay.io/team/app", {"host.example:5000", "team/app"}: "host.example-5000/team/app",
	}
	var c Catalog
	for origin := range want {
		c.Images = append(c.Images, Image{Registry: origin.Registry, Repository: origin.Repository})
	}
	for _, prefix := range []string{"", "sites/edge"} {
		var registries rke2.Registries
		ocitest.Must(0, yaml.UnmarshalStrict(c.RegistriesYAML("https://site.example", prefix), &registries))
		for origin, path := range want {
			path = strings.TrimPrefix(prefix+"/"+path, "/")
			asked, rules := origin.Repository, 0
			for pattern, replacement := range registries.Mirrors[origin.Registry].Rewrite {
				if rule := regexp.MustCompile(pattern); rule.MatchString(origin.Repository) {
					asked, rules = rule.ReplaceAllString(origin.Repository, replacement), rules+1
				}
			}
			if got := c.Paths(prefix)[origin]; got != path || asked != path || rules > 1 {
				t.Errorf("%v is at %s, and %d rules lead to %s; want %s", origin, got, rules, asked, path)
			}
		}
	}
}

func FuzzImageArchive(f *testing.F) {
	f.Add(saved)
	f.Add(layoutOf(images.Spec{Nested: true}.Parts("rancher/x:v1")...))
	f.Add(tarOf(map[string]string{"manifest.json": "-> manifest.json", "index.json": `{"manifests":[{}]}`}))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := imagesIn(data)
		for _, image := range found {
			if root := image.Manifests[len(image.Manifests)-1]; root.Digest != image.Root.Digest || oci.Describe("", root.Data).Blob() != root.Blob() {
				t.Errorf("%s does not end with its root", image.Reference())
			}
		}
	})
}
