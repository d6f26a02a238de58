package chart

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
)

type values = profile.Values

func withTemplate(t *testing.T, text string) *Chart {
	return loaded(t, sample("app", "1.0.0", "", texts{"templates/a.yaml": text}))
}

func TestKubeVersionIsTheClusters(t *testing.T) {
	t.Parallel()
	c := loaded(t, sample("app", "1.0.0", "kubeVersion: '>=1.33.0-0'", texts{"templates/a.yaml": "{{ .Capabilities.KubeVersion.Version }}"}))
	r := release(nil)
	contains(t, rendered(t, c, r), "v1.33.4+rke2r1")
	r.KubeVersion = "v1.32.9+rke2r1"
	_, err := c.Render(r)
	refused(t, err, failure.Input, ">=1.33.0-0", "v1.32.9+rke2r1")
}

func TestTemplatesSeeWhatHelmWouldShowThem(t *testing.T) {
	t.Parallel()
	c := withTemplate(t, `{{ .Release.Namespace }} {{ .Release.IsUpgrade }} {{ .Values.big }} {{ kindOf .Values.word }} `+
		`{{ .Capabilities.APIVersions.Has "batch/v1" }} [{{ getHostByName "localhost" }}]{{ $_ := set .Values "big" 1 }}`)
	r := release(values{"big": int64(10000000), "word": "yes"})
	contains(t, rendered(t, c, r), "shop false 1e+07 string false []")
	r.Upgrade = true
	contains(t, rendered(t, c, r), "shop true 1e+07")
}

func TestOnlyEnabledSubchartsCount(t *testing.T) {
	t.Parallel()
	c := loaded(t, sample("app", "1.0.0", `dependencies:
- {name: db, version: 1.0.0, alias: main, condition: main.enabled}
- {name: db, version: 1.0.0, alias: spare, tags: [extra]}
`, texts{
		"values.yaml": "tags: {extra: false}", "templates/NOTES.txt": "notes", "templates/none.yaml": " \n", "Chart.lock": "digest: sha256:stale",
		"charts/db.tgz": packed(sample("db", "1.0.0", "annotations: {a: b}", texts{"crds/db.yaml": "kind: CRD", "crds/README.md": "no"})),
	}))
	for alias, given := range map[string]values{"main": nil, "spare": {"main": values{"enabled": false}, "tags": values{"extra": true}}} {
		want := Rendered{Files: []File{
			{"app/charts/" + alias + "/crds/db.yaml", "kind: CRD"},
			{"app/charts/" + alias + "/templates/id.yaml", "id: " + alias + "@1.0.0\n"},
			{"app/templates/id.yaml", "id: app@1.0.0\n"},
		}, Annotations: map[string]map[string]string{alias: {"a": "b"}}}
		if got := must(c.Render(release(given))); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if got := must(c.CRDs(release(given))); !reflect.DeepEqual(got, want.Files[:1]) {
			t.Errorf("the CRDs are %v", got)
		}
	}
}

func TestAFailedRenderNamesItsRemedies(t *testing.T) {
	t.Parallel()
	c := withTemplate(t, `{{ if not (.Capabilities.APIVersions.Has "a.test/v1/Thing") }}{{ fail "needs Thing" }}{{ end }}`+
		`{{ (lookup "v1" "Secret" "shop" "key").data.word }} {{ len (lookup "v1" "Secret" "" "").items }} {{ len (lookup "v1" "Secret" "far" "").items }} `+
		`{{ lookup "v1" "Secret" "far" "key" }} {{ lookup "v1" "Pod" "" "" | toJson }}`)
	r := release(nil)
	_, err := c.Render(r)
	refused(t, err, failure.Input, "needs Thing", "`lookup`", "`apiVersions`")
	r.APIVersions = append(r.APIVersions, "a.test/v1/Thing")
	r.Lookup = []values{
		{"apiVersion": "v1", "kind": "Secret", "metadata": values{"name": "other", "namespace": "far"}},
		{"apiVersion": "v1", "kind": "Secret", "metadata": values{"name": "key", "namespace": "shop"}, "data": values{"word": "found"}},
	}
	contains(t, rendered(t, c, r), "found 2 1 map[] ", `"items":[]`)
	if _, err := withTemplate(t, `{{ fail "no" }}`).Render(r); err == nil || strings.Contains(err.Error(), "`") {
		t.Errorf("a chart that uses neither gives %v", err)
	}
	_, err = loaded(t, sample("lib", "1.0.0", "type: library", nil)).Render(r)
	refused(t, err, failure.Input, "library")
}

func TestPlaceholdersInImagesAreRefusedUnlessOverridden(t *testing.T) {
	t.Parallel()
	c := loaded(t, sample("app", "1.0.0", "", texts{"values.yaml": `
kubectlImage: "%%IMG_REPO%%/%%IMG_PREFIX%%kubectl:1.30.3"
tools: ["%%REG%%/sh:1"]
check: {url: "http://%%HOST%%:%%PORT%%/metrics", tag: "env:%%env_name%%", config: "image = %%NAME%%"}`}))
	_, err := c.Render(release(nil))
	refused(t, err, failure.Input, "%%IMG_REPO%% and %%IMG_PREFIX%% in kubectlImage", "%%REG%% in tools[0]")
	rendered(t, c, release(values{"kubectlImage": "reg.test/kubectl:1", "tools": nil}))
}

func TestSchemasAreCheckedWithNoNetworkOrHostFile(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	check(t, b.site.File("https://schemas.test/s.json", []byte("false")))
	for _, ref := range []string{b.site.URL + "/schemas.test/s.json#/definitions/x", "file://" + writeFile(t, "s.json", "false").Host} {
		schema := `{"properties": {"port": {"type": "integer"}, "far": {"oneOf": [{"type": "string"}, {"$ref": "` + ref + `"}]}}}`
		_, c := b.pin(profile.Chart{Local: writeFile(t, "a.tgz", packed(sample("app", "1.0.0", "", texts{
			"values.schema.json": `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"size": {"maximum": 3}}}`,
			"charts/db.tgz":      packed(sample("db", "1.0.0", "", texts{"values.schema.json": schema})),
		})))})
		contains(t, b.warnings, "charts/db_tgz/values.schema.json")
		rendered(t, c, release(values{"db": values{"far": "x", "port": int64(80)}}))
		wrongPort := release(values{"db": values{"port": "http"}})
		_, err := c.Render(wrongPort)
		refused(t, err, failure.Input, "app/charts/db", "/port")

		delivered := must(Load(must(c.Inline())))
		rendered(t, delivered, wrongPort)
		_, err = delivered.Render(release(values{"size": int64(4)}))
		refused(t, err, failure.Input, "/size")
	}
	if n := b.site.Requests(""); n != 0 {
		t.Errorf("%d requests were made", n)
	}
}

func noise(kib int) string {
	data := make([]byte, kib<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestAChartThatTheSiteCouldNotHoldFailsTheBuild(t *testing.T) {
	if testing.Short() {
		t.Skip("packs large charts")
	}
	t.Parallel()
	for _, kib := range []int{300, 700} {
		c := loaded(t, sample("app", "1.0.0", "", texts{"blob": noise(kib)}))
		if !bytes.Equal(must(c.Inline()), c.archive) {
			t.Errorf("%d KiB is not delivered as published", kib)
		}
		check(t, c.CheckRelease(release(nil), must(c.Render(release(nil)))))
	}
	_, err := loaded(t, sample("app", "1.0.0", "", texts{"blob": noise(800)})).Inline()
	refused(t, err, failure.Input, "packs to 8", "786432")

	twice := loaded(t, sample("app", "1.0.0", "", texts{"blob": noise(500), "templates/a.yaml": `{{ .Files.Get "blob" | b64enc }}`}))
	refused(t, twice.CheckRelease(release(nil), must(twice.Render(release(nil)))), failure.Input, "1048576")
}

func TestALooselyPackedChartIsPackedAgain(t *testing.T) {
	t.Parallel()
	c, err := Load(append([]byte(packed(sample("app", "1.0.0", "", nil))), make([]byte, maxInline)...))
	check(t, err)
	inline := must(c.Inline())
	if len(inline) > 1000 {
		t.Errorf("it has %d bytes", len(inline))
	}
	contains(t, rendered(t, must(Load(inline)), release(nil)), "app@1.0.0")
}

func TestSubchartsNestedPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	archive := packed(sample("app", "1.0.0", "", nil))
	for range maxNesting + 1 {
		archive = packed(sample("app", "1.0.0", "", texts{"charts/app.tgz": archive}))
	}
	_, err := Load([]byte(archive))
	refused(t, err, failure.Input, "16 deep")
}
