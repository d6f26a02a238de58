package addon_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// noise returns text that packs to about this many KiB, and that differs with the seed.
func noise(seed string, kib int) string {
	var key [32]byte
	copy(key[:], seed)
	data := make([]byte, kib<<10)
	ocitest.Must(rand.NewChaCha8(key).Read(data))
	return "x" + base64.RawURLEncoding.EncodeToString(data)
}

// heavyCRD returns a CRD whose description packs to about this many KiB.
func heavyCRD(kind string, kib int) string {
	text := strings.NewReplacer("Widget", kind, "widget", strings.ToLower(kind)).Replace(widgetCRD)
	return strings.Replace(text, "storage: true", "storage: true, schema: {openAPIV3Schema: {type: object, description: "+noise(kind, kib)+"}}", 1)
}

// largeChart packs to over 800 KiB. Its subchart "off" is disabled.
func largeChart() map[string]string {
	return map[string]string{
		"Chart.yaml":                  "apiVersion: v2\nname: big\nversion: 1.0.0\ndependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}, {name: 'off', version: 1.0.0, condition: extra}]\n",
		"values.yaml":                 "sub: {enabled: true}\nextra: false\n",
		"crds/widget.yaml":            heavyCRD("Widget", 400),
		"charts/sub/Chart.yaml":       "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
		"charts/sub/crds/gadget.yml":  heavyCRD("Gadget", 400),
		"charts/sub/crds/widget.yaml": widgetCRD,
		"charts/off/Chart.yaml":       "apiVersion: v2\nname: 'off'\nversion: 1.0.0\n",
		"charts/off/crds/gizmo.yaml":  heavyCRD("Gizmo", 1),
		"templates/widget.yaml":       widget,
		"templates/crds/crd.yaml":     strings.Replace(heavyCRD("Templated", 1), "templateds.", "{{ .Release.Name }}s.", 1),
	}
}

func writeFiles(p *buildtest.Project, dir string, files map[string]string) {
	for name, text := range files {
		p.Write(dir+"/"+name, text)
	}
}

func wantLifted(t *testing.T, built *buildtest.Built, addon string, kinds ...string) {
	t.Helper()
	wantTrueLock(t, built)
	var got []string
	for _, o := range served(t, built, "00-bundler-crds-"+addon+".yaml") {
		got = append(got, o.Text("spec", "names", "kind"))
		if !manifest.KeptByHelm(o) || o.Text("metadata", "labels", rke2.PruneLabel) != "false" {
			t.Errorf("%s could be deleted: %v", o, o.Get("metadata"))
		}
	}
	if !slices.Equal(got, kinds) {
		t.Errorf("the CRDs of %s are %q, want %q", addon, got, kinds)
	}
}

func TestALargeChartIsDeliveredApartFromItsCRDs(t *testing.T) {
	if testing.Short() {
		t.Skip("packs charts at the size limit")
	}
	t.Parallel()
	p := project(t)
	source := largeChart()
	// This differs in every render, but not because of the lift.
	source["templates/secret.yaml"] = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {count: '{{ .Values.n }}', " +
		`a: '{{ randAlphaNum 9 }} {{ now }} {{ uuidv4 }} {{ keys .Values }} {{ (genSignedCert "a" nil nil 1 (genCA "ca" 1)).Cert | b64enc }}'}`
	p.Must(p.Upstream.Chart(repo, source))
	with := func(settings string) *buildtest.Built {
		p.SetProfile(release + "addons: [{name: big, repo: '" + repo + "', chart: big, version: 1.0.0, " + settings + "}]")
		return p.MustBuild()
	}
	built := with("values: {n: 1}")
	wantLifted(t, built, "big", "Widget", "Gadget")
	if served(t, built, "00-bundler-crds-big.yaml")[0].Get("spec", "versions").([]any)[0].(map[string]any)["schema"] == nil {
		t.Error("the subchart's CRD won over the top chart's")
	}
	packed := ocitest.Must(base64.StdEncoding.DecodeString(served(t, built, "big.yaml")[0].Text("spec", "chartContent")))
	delivered := ocitest.Must(chart.Load(packed))
	if files := ocitest.Must(delivered.Render(chart.Release{Name: "big", KubeVersion: tag})).Files; delivered.HasCRDs() || len(files) != 3 {
		t.Errorf("the delivered chart has %d bytes, and renders %d files", len(packed), len(files))
	}
	p.Cache = t.TempDir()
	if again, err := p.Build(buildtest.Options{Locked: true}); err != nil || again.Root.Digest != built.Root.Digest {
		t.Errorf("a locked build: %v", err)
	}

	next := with("values: {n: 2}")
	base := ocitest.Must(delta.OfLock(t.Context(), built.Lock, next.Bundle))
	for _, layer := range ocitest.Must(next.Platform(t.Context(), rke2.AMD64)).Layers {
		if layer.Size > 64<<10 && !base.Holds(layer.Digest) {
			t.Errorf("a changed value sends a layer of %d bytes", layer.Size)
		}
	}

	other := with("values: {sub: {enabled: false}, extra: true}")
	wantLifted(t, other, "big", "Widget", "Gizmo")
	if *other.Lock.Addon("big").Delivered != *built.Lock.Addon("big").Delivered {
		t.Error("the delivered chart depends on the values")
	}
	p.SetProfile(release + "addons: [{name: big, repo: '" + repo + "', chart: big, state: absent}]\nwaive: uninstall/big")
	gone := p.MustBuild()
	wantTrueLock(t, gone)
	if list := gone.Extract(t, rke2.AMD64, rke2.Server).List(layout.ManifestsDir); strings.Contains(list, "crds") {
		t.Errorf("an absent chart installs its CRDs:\n%s", list)
	}
}

func TestCRDsAreLiftedOnlyOnceHelmCouldNotRecordTheRelease(t *testing.T) {
	if testing.Short() {
		t.Skip("packs charts at the size limit")
	}
	t.Parallel()
	p := project(t)
	files := upstream.AppChart("app", "1.0.0", "rancher/mirrored-pause:3.6")
	files["crds/widget.yaml"] = heavyCRD("Widget", 500)
	p.Must(p.Upstream.Chart(repo, files))
	for _, kib := range []int{1, 250, 1} {
		p.SetProfile(release + "addons: [{name: app, repo: '" + repo + "', chart: app, version: 1.0.0, values: {text: " + noise("value", kib) + "}}]")
		built := p.MustBuild()
		wantTrueLock(t, built)
		pinned := built.Lock.Addon("app")
		published := pinned.Delivered.Size == int64(base64.StdEncoding.EncodedLen(int(pinned.Chart.Size)))+1
		if lifted := kib > 1; pinned.LiftedCRDs != lifted || published == lifted {
			t.Errorf("with %d KiB of values, the lock has %+v", kib, pinned)
		}
	}
}

func TestALiftThatCannotBeSoundIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("packs charts at the size limit")
	}
	t.Parallel()
	const reads = "apiVersion: v1\nkind: Secret\nmetadata: {name: r}\nstringData: {a: '{{ randAlpha 5 }}{{ .Files.Get \"crds/widget.yaml\" | sha256sum }}'}\n"
	for name, c := range map[string]struct{ file, text, addons, want string }{
		"reads crds/":           {"templates/r.yaml", reads, "{name: big, chart: ./big}", "big/templates/r.yaml reads them"},
		"reads it in upgrades":  {"templates/r.yaml", "{{ if .Release.IsUpgrade }}\n" + reads + "{{ end }}", "{name: big, chart: ./big}", "big/templates/r.yaml reads them"},
		"needs crds/":           {"templates/r.yaml", `{{ $_ := required "gone" (.Files.Get "crds/widget.yaml") }}`, "{name: big, chart: ./big}", "a template reads them"},
		"large without them":    {"files/blob", noise("blob", 800), "{name: big, chart: ./big}", "without its CRDs is too large"},
		"a CRD too large":       {"crds/huge.yaml", heavyCRD("Huge", 1150), "{name: big, chart: ./big}", "huges.example.com has 1.5 MiB"},
		"sorts before its CRDs": {"README", "", "{name: 0-a, chart: ./big}", "starts with a letter"},
		"the file's name":       {"README", "", "{name: big, chart: ./big}, {name: 00-bundler-crds-big, chart: ./plain}", "add-on 00-bundler-crds-big: the CRDs of big"},
		"another's template":    {"README", "", "{name: big, chart: ./big}, {name: other, chart: ./gives}", "the templates of other make it too"},
	} {
		t.Run(name, func(t *testing.T) {
			p := project(t)
			writeFiles(p, "big", largeChart())
			p.Write("big/"+c.file, c.text)
			writeChart(p, "plain")
			writeChart(p, "gives", widgetCRD)
			p.SetProfile(release + "addons: [" + c.addons + "]")
			_, err := p.Build(buildtest.Options{})
			expect.Error(t, err, failure.Input, c.want)
		})
	}
}

func TestEachLiftedCRDHasOneOwner(t *testing.T) {
	if testing.Short() {
		t.Skip("packs charts at the size limit")
	}
	t.Parallel()
	p := project(t)
	writeFiles(p, "one", largeChart())
	writeFiles(p, "two", largeChart())
	const both = release + "addons:\n  - {name: two, chart: ./two, namespace: two, values: {extra: true}}\n  - {name: one, chart: ./one}\n"
	p.SetProfile(both)
	built := p.MustBuild()
	wantLifted(t, built, "one", "Widget", "Gadget")
	wantLifted(t, built, "two", "Gizmo")

	p.Write("two/crds/widget.yaml", heavyCRD("Widget", 401))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "add-on two", "that of one have different versions of CustomResourceDefinition/widgets.example.com", "add-on of manifests")

	p.Write("crds.yaml", heavyCRD("Widget", 400))
	const manifests = "  - {name: crds, manifests: crds.yaml, state: %s}"
	p.SetProfile(both + fmt.Sprintf(manifests, "present"))
	wantLifted(t, p.MustBuild(), "one", "Gadget")
	if wantWarning(t, p, "the chart of two has another version"); len(p.Warnings) != 1 {
		t.Errorf("warned: %q", p.Warnings)
	}

	p.SetProfile(release + "addons:\n  - {name: one, chart: ./one}\n" + fmt.Sprintf(manifests, "absent"))
	wantLifted(t, p.MustBuild(), "one", "Widget", "Gadget")
}
