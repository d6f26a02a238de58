package build_test

import (
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func TestTheImagesOfManifestsAmongTheFilesAreBundled(t *testing.T) {
	t.Parallel()
	pod := func(image string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: 'reg.test/" + image + "'}]}\n"
	}
	p := buildtest.New(t, "rke2: {version: v1.34.3+rke2r1}")
	p.Registry.Generate(images.Spec{})
	p.Must(p.Upstream.File("https://files.test/pod.yaml", []byte(pod("downloaded:1"))))
	for name, image := range map[string]string{"copied": "copied:1", "filled": "filled:{{.Site}}", "excluded": "excluded:1", "unused": "unused:1"} {
		p.Write(name+".yaml", pod(image))
	}
	for _, site := range []string{"berlin", "oslo"} {
		p.Write("sites/"+site+".yaml", "apiVersion: bundler/site/v1\nname: "+site+"\n")
	}
	const dir = layout.ManifestsDir
	p.SetProfile(`rke2: {version: v1.34.3+rke2r1}
sites: [sites]
images: {exclude: [reg.test/excluded]}
files:
  - {path: ` + dir + `/copied.yaml, from: copied.yaml}
  - {path: ` + dir + `/more/filled.yml, from: filled.yaml, template: true}
  - {path: ` + dir + `/downloaded.yaml, url: "https://files.test/pod.yaml", sha256: ` + store.BlobOf([]byte(pod("downloaded:1"))).Digest.Hex() + `}
  - {path: ` + dir + `/excluded.yaml, from: excluded.yaml}
  - {path: ` + dir + `/unused.yaml.skip, from: unused.yaml}
  - {path: ` + dir + `/notes.yaml, content: no object}
  - {path: /etc/unused.yaml, from: unused.yaml}
`)
	var pinned []string
	for _, image := range p.MustBuild().Lock.Images {
		pinned = append(pinned, image.Ref)
	}
	if want := []string{"reg.test/copied:1", "reg.test/downloaded:1", "reg.test/filled:berlin", "reg.test/filled:oslo"}; !slices.Equal(pinned, want) {
		t.Errorf("the lock pins %v, want %v", pinned, want)
	}
}
