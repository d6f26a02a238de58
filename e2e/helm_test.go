//go:build e2e

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const helmConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-{{ .Chart.Name }}\n  namespace: {{ .Release.Namespace }}\n"

var helmRelease = chart.Release{
	Name: "web", Namespace: "shop", KubeVersion: "v1.34.3+rke2r1", APIVersions: []string{"v1", "a.test/v1/Thing"},
	Values: profile.Values{"big": int64(10000000), "gone": nil, "spare": profile.Values{"size": int64(2)}},
}

// helmFolder writes a chart whose dependency is served on loopback.
func helmFolder(t *testing.T) string {
	site, dir := upstream.Start(t), t.TempDir()
	if err := site.Chart("https://charts.test", map[string]string{
		"Chart.yaml":        "apiVersion: v2\nname: db\nversion: 1.2.0\n",
		"values.yaml":       "size: 1\nshared: {port: 5432}\n",
		"crds/db.yaml":      "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: dbs.a.test}\n",
		"templates/db.yaml": helmConfigMap + "data: {size: '{{ .Values.size }}', zone: {{ .Values.global.zone }}}\n",
	}); err != nil {
		t.Fatal(err)
	}
	db := "- {name: db, version: ^1.0.0, repository: '" + site.URL + "/charts.test', "
	for name, text := range map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: app\nversion: 303.0.1+up0.19.0\nkubeVersion: '>=1.33.0-0'\ndependencies:\n" +
			db + "import-values: [{child: shared, parent: imported}]}\n" + db + "alias: spare}\n" +
			db + "alias: idle, condition: idle.enabled}\n" + db + "alias: tagged, tags: [extra]}\n",
		"values.yaml":         "gone: 1\nglobal: {zone: north}\nidle: {enabled: false}\ntags: {extra: false}\n",
		"templates/NOTES.txt": "Installed.",
		"templates/hook.yaml": helmConfigMap + "  annotations: {helm.sh/hook: pre-delete}\n",
		"templates/app.yaml": helmConfigMap + `data:
  kube: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.KubeVersion.Minor }}
  thing: "{{ .Capabilities.APIVersions.Has "a.test/v1/Thing" }}"
  big: "{{ .Values.big }}"
  values: {{ toJson .Values | quote }}
`,
	} {
		if err := (upstream.Site{Dir: dir}).File("file:///"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func runHelm(t *testing.T, args ...string) string {
	t.Helper()
	return runHelmProgram(t, "helm", args...)
}

// runHelmProgram runs helm or helm3, away from the user's settings.
func runHelmProgram(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), need(t, program), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return output(t, cmd)
}

func openChart(t *testing.T, wanted *profile.Chart) *chart.Chart {
	t.Helper()
	blobs, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer blobs.Close()
	fetcher, err := fetch.New(blobs, fetch.Options{})
	if err != nil {
		t.Fatal(err)
	}
	sources := chart.Sources{Fetcher: fetcher, Store: blobs, Registries: registry.New(fetcher, registry.Options{}), Warnf: t.Errorf}
	pinned, err := chart.Resolve(t.Context(), sources, wanted, nil, func(string) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	opened, err := chart.Open(blobs, wanted, pinned)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// sameAsHelm compares our render of c with `helm template` of path.
func sameAsHelm(t *testing.T, c *chart.Chart, path string) {
	t.Helper()
	values := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(values, []byte("big: 10000000\ngone: null\nspare: {size: 2}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	text := runHelm(t, "template", "web", path, "-n", "shop", "-f", values, "--include-crds", "--kube-version", helmRelease.KubeVersion, "--api-versions", "a.test/v1/Thing")
	theirs, ours := map[string]string{}, map[string]string{}
	for _, document := range strings.Split(text, "---\n# Source: ")[1:] {
		name, content, _ := strings.Cut(document, "\n")
		theirs[name] = strings.TrimSpace(content)
	}
	out, err := c.Render(helmRelease)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range out.Files {
		ours[file.Path] = strings.TrimSpace(file.Content)
	}
	if len(ours) != 6 || !maps.Equal(ours, theirs) {
		t.Errorf("we render %v:\n%v\nand helm:\n%s", slices.Sorted(maps.Keys(ours)), ours, text)
	}
}

func TestAFolderRendersAsHelmDoesAndHelmAcceptsOurArchive(t *testing.T) {
	dir := helmFolder(t)
	c := openChart(t, &profile.Chart{Local: &profile.Path{Host: dir, Name: "app"}})
	inline, err := c.Inline()
	if err != nil {
		t.Fatal(err)
	}
	archive := filepath.Join(t.TempDir(), "app.tgz")
	if err := os.WriteFile(archive, inline, 0o600); err != nil {
		t.Fatal(err)
	}
	sameAsHelm(t, c, archive)

	runHelm(t, "dependency", "update", dir)
	sameAsHelm(t, c, dir)
	// A warning fails the test, so this shows that Helm's Chart.lock counts as fresh.
	if err := os.RemoveAll(filepath.Join(dir, "charts")); err != nil {
		t.Fatal(err)
	}
	sameAsHelm(t, openChart(t, &profile.Chart{Local: &profile.Path{Host: dir, Name: "app"}}), archive)
}

func TestAChartThatHelmPushedResolves(t *testing.T) {
	prefix, out := "oci://"+startRegistry(t)+"/charts", t.TempDir()
	runHelm(t, "package", "--dependency-update", helmFolder(t), "-d", out)
	archive := filepath.Join(out, "app-303.0.1+up0.19.0.tgz")
	runHelm(t, "push", "--plain-http", archive, prefix)
	for _, version := range []string{"303.0.1+up0.19.0", ""} {
		sameAsHelm(t, openChart(t, &profile.Chart{Repo: prefix, Name: "app", Version: version}), archive)
	}
}
