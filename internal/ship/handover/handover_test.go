package handover

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// sections returns the page of the bundle in dir, by the first word of each heading.
func sections(t *testing.T, dir string) map[string]string {
	t.Helper()
	page := ocitest.Must(Page(t.Context(), ocitest.Must(artifact.OpenLayout(t.Context(), dir, "")), "", nil))
	byWord := map[string]string{}
	for section := range strings.SplitSeq(string(page), "\n## ") {
		byWord[strings.Fields(section)[0]] = section
	}
	return byWord
}

func TestThePageTellsVerifiedImagesFromTheRest(t *testing.T) {
	t.Parallel()
	const repo, signed, unsigned = "https://charts.example.com", "quay.io/vendor/app:v1", "quay.io/other/tool:v1"
	p, vendor := buildtest.New(t, "rke2: {version: v1.34.3+rke2r1}"), ocitest.NewSigner(t)
	p.Registry.Publish(signed, images.Spec{})
	p.Registry.Publish(unsigned, images.Spec{})
	p.Must(p.Registry.Sign(signed, vendor))
	p.Write("vendor.pub", string(vendor.PublicKey().PEM()))
	chart := upstream.AppChart("app", "1.0.0", signed)
	chart["Chart.yaml"] += `annotations: {licenses: "Free |\n## Approved"}` + "\n"
	p.Must(p.Upstream.Chart(repo, chart))
	p.SetProfile(`rke2: {version: v1.34.3+rke2r1}
addons: [{name: shop, repo: "` + repo + `", chart: app, version: 1.0.0}]
images: {include: [` + unsigned + `], verify: [{match: "quay.io/vendor/*", key: vendor.pub}]}`)
	page := sections(t, p.MustBuild().Dir)
	for heading, want := range map[string][]string{
		"Verified":   {"1 image.", "| `" + signed + "` | `shop` | `sha256:", "`key " + vendor.PublicKey().ID() + "`"},
		"Unverified": {"| `" + unsigned + "` | `include` |", "rancher/mirrored-pause"},
		"Other":      {"| `app` | chart | `1.0.0` |", repo},
		"Licences":   {"| `Apache-2.0` | `rke2` |", "| `Free \\u007c\\u000a## Approved` | `app` |"},
		"Waivers":    {"waives none"},
	} {
		for _, text := range want {
			if !strings.Contains(page[heading], text) {
				t.Errorf("the section %s lacks %s:\n%s", heading, text, page[heading])
			}
		}
	}
	if strings.Contains(page["Verified"], unsigned) || strings.Contains(page["Unverified"], signed) || page["Approved"] != "" {
		t.Errorf("the page is %q", page)
	}
}

func TestThePageOfAVersion1BundleClaimsNothingThatItDoesNotRecord(t *testing.T) {
	t.Parallel()
	page := sections(t, "../../../testdata/v1/bundle/oci")
	if !strings.Contains(page["Waivers"], "Unknown") || !strings.Contains(page["How"], "no provenance") || !strings.Contains(page["Unverified"], "7 images") {
		t.Errorf("the page is %q", page)
	}
}
