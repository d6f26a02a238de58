package serve

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/pkg/store"
)

func TestChartsAreOfferedWithoutTheirValues(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	const version, image = "1.0.0+up2", "reg.test/app:1.0.0_up2"
	build := func(notes string) (*buildtest.Built, []byte, store.Digest) {
		p, files := buildtest.Empty(t), upstream.AppChart("app", version, image)
		files["README.md"] = notes
		packed, digest := ocitest.Must(upstream.PackChart(files)), p.Registry.Publish(image, images.Spec{})
		p.Write("app.tgz", string(packed))
		p.SetProfile(release + "addons: [{name: mine, chart: ./app.tgz, values: {chartContent: private}}]")
		p.Publish(0)
		return p.MustBuild(), packed, digest
	}
	old, oldChart, _ := build("old")
	built, packed, digest := build("new")
	s := start(t, old, built)

	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	text := s.get("/charts/index.yaml").body
	if err := yaml.Unmarshal(text, &index); err != nil || len(index.Entries["app"]) != 1 || bytes.Contains(text, []byte("private")) {
		t.Fatalf("%v:\n%s", err, text)
	}
	listed := index.Entries["app"][0]
	if listed.Version != version || listed.Digest != store.BlobOf(packed).Digest.Hex() {
		t.Errorf("the index lists %+v", listed)
	}
	layer, _ := s.layer("charts/app", "1.0.0_up2")
	oldLayer, _ := s.layer("charts/app", decode[struct{ Tags []string }](s, "/v2/charts/app/tags/list").Tags[1])
	for path, want := range map[string][]byte{
		"/charts/" + listed.URLs[0]: packed, "/charts/app-" + version + ".tgz": packed, layer: packed, oldLayer: oldChart,
		"/charts/" + store.BlobOf(oldChart).Digest.Short() + "/app-" + version + ".tgz": oldChart,
	} {
		if !bytes.Equal(s.get(path).body, want) {
			t.Errorf("%s is not the published chart", path)
		}
	}
	if s.resolve("/v2/app/manifests/1.0.0_up2") != digest || !s.log.has("two charts app "+version) {
		t.Errorf("the image of the chart's name is lost, or the log is silent: %s", s.log.text)
	}
}

func TestEachArchitectureHasItsPackages(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an RPM bundle")
	}
	t.Parallel()
	built := buildtest.New(t, "arch: [amd64, arm64]\nrke2: {version: v1.34.3+rke2r1, install: rpm}\nrpm: {os: el9, rke2Key: "+buildtest.KeyFile+"}").MustBuild()
	s := start(t, built)
	for tag, id := range map[string]string{oci.DefaultTag: "bundler-edge", built.Root.Digest.Short(): "bundler-edge-" + built.Root.Digest.Short()} {
		dir := "/rpm/edge/" + tag + "/"
		settings := string(s.get(dir + "bundler.repo").body)
		for _, line := range []string{"[" + id + "]", "baseurl=" + s.url + dir + "$basearch", "gpgkey=" + s.url + dir + "$basearch/keys.asc", "gpgcheck=1"} {
			if !strings.Contains("\n"+settings, "\n"+line+"\n") {
				t.Errorf("%s is not in\n%s", line, settings)
			}
		}
		for _, p := range ocitest.Must(built.Platforms(t.Context())) {
			node := built.Extract(t, p.Arch, "agent")
			for _, name := range []string{"repodata/repomd.xml", "keys.asc", strings.TrimPrefix(p.RPM.Packages[0].Path, "/var/lib/bundler/repo/")} {
				if string(s.get(dir+p.Arch.RPM()+"/"+name).body) != node.Read("/var/lib/bundler/repo/"+name) {
					t.Errorf("%s for %s is not a node's", name, p.Arch)
				}
			}
		}
		s.wantRefusal(s.do(http.MethodGet, dir+"x86_64/../../../../etc/rancher/rke2/config.yaml"), 404, "NAME_UNKNOWN")
	}
}
