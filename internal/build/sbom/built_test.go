package sbom_test

import (
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/sbomtest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestABuiltBundlesSBOMAnswersWhatItHoldsAndWhy(t *testing.T) {
	t.Parallel()
	const repo, app, tool = "https://charts.example.com", "reg.test/app:v1", "reg.test/tool:v1"
	p := buildtest.New(t, `
rke2: {version: v1.34.3+rke2r1, install: rpm}
rpm: {os: el9, rke2Key: `+buildtest.KeyFile+`}
`)
	p.Registry.Generate(images.Spec{})
	chart := upstream.AppChart("app", "1.0.0+up2", app)
	chart["Chart.yaml"] += "home: not a URL\nsources: [\"https://me:secret@git.example.com/app\"]\nannotations: {artifacthub.io/license: MIT OR Apache-2.0}\n"
	chart["charts/db/Chart.yaml"] = "apiVersion: v2\nname: db\nversion: 2.0.0\n"
	chart["charts/db/LICENSE"] = "\ufeff\r\n   Apache License\r\n   Version 2.0, January 2004\r\n\r\nTerms follow.\r\n"
	p.Must(p.Upstream.Chart(repo, chart))
	p.SetProfile(`
rke2: {version: v1.34.3+rke2r1, install: rpm}
rpm: {os: el9, rke2Key: ` + buildtest.KeyFile + `}
addons: [{name: shop, repo: "` + repo + `", chart: app, version: 1.0.0+up2}, {name: storage, builtin: local-path}]
images: {include: [` + tool + `]}
waive: [setting/b, setting/a]
`)
	built := p.MustBuild()
	data := ocitest.Must(ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Document(t.Context(), bundle.SBOMType))
	p.Must(sbomtest.Validate(data))
	bom := ocitest.Must(sbom.Decode(data))
	byName, brings := map[string]cdx.Component{}, map[string][]string{}
	for _, component := range *bom.Components {
		byName[component.Name], byName[component.BOMRef] = component, component
		if strings.HasPrefix(component.PackageURL, "pkg:rpm/") && sbom.Licences(component) == nil {
			t.Errorf("the package %s has no licence", component.Name)
		}
	}
	for _, dependency := range *bom.Dependencies {
		brings[dependency.Ref] = *dependency.Dependencies
	}

	// The IDs are compared with what a scan of the archives finds.
	byArchive, _, err := ocitest.Must(catalog.Open(t.Context(), built.Bundle)).Runnables(t.Context(), rke2.AMD64)
	p.Must(err)
	pinned := map[string]string{}
	for _, image := range built.Lock.Images {
		pinned[image.Ref] = image.Digest.Hex()
	}
	for _, image := range slices.Concat(byArchive...) {
		ref := image.Names[0].String()
		want, isPinned := pinned[ref]
		if !isPinned {
			want = image.Blobs[0].Digest.Hex()
		}
		component := byName[ref]
		if hashes := sbom.Items(component.Hashes); len(hashes) != 1 || hashes[0].Value != want || !strings.Contains(component.PackageURL, want) || slices.Contains(brings["rke2"], ref) == isPinned {
			t.Errorf("%s is listed as %+v, want the digest %s", ref, component, want)
		}
	}

	shop, subchart := byName["app"], sbom.Items(byName["app"].Components)[0]
	for got, want := range map[string]string{
		shop.PackageURL:                        "pkg:helm/app@1.0.0%2Bup2?repository_url=https%3A%2F%2Fcharts.example.com",
		(*shop.ExternalReferences)[0].URL:      built.Lock.Addon("shop").Chart.URL,
		(*shop.ExternalReferences)[1].URL:      "https://git.example.com/app",
		(*shop.Licenses)[0].Expression:         "MIT OR Apache-2.0",
		(*subchart.Licenses)[0].License.Name:   "Apache License Version 2.0, January 2004",
		strings.Join(brings[shop.BOMRef], " "): app,
		strings.Join(sbom.Values(*bom.Metadata.Component, sbom.PropertyWaiver), " "): "setting/a setting/b",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if len(brings["addon:storage"]) != 2 || !slices.Contains(brings["bundle"], tool) || !slices.Contains(brings["bundle"], "addon:storage") {
		t.Errorf("the dependencies are %q", brings)
	}
}
