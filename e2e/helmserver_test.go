//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// releaseWithHelm names, for each series of Helm, an RKE2 release that installs charts with it.
var releaseWithHelm = map[string]string{
	"v3.16": "v1.32.3+rke2r1", "v3.18": "v1.33.3+rke2r1", "v3.19": "v1.34.3+rke2r1", "v3.20": "v1.34.7+rke2r1", "v4.1": "v1.34.9+rke2r1",
}

// helmOnServer runs a Helm program against a real API server that reports the version of an RKE2 release.
type helmOnServer struct{ program, address, release string }

func TestChartsRenderAsHelmRendersThemOnAServer(t *testing.T) {
	server := startAPIServer(t)
	for _, program := range []string{"helm", "helm3"} {
		t.Run(program, func(t *testing.T) { compareWithHelm(t, server, program) })
	}
}

func compareWithHelm(t *testing.T, server *apiServer, program string) {
	series := strings.Join(strings.Split(runHelmProgram(t, program, "version", "--short"), ".")[:2], ".")
	release, shipped := releaseWithHelm[series]
	if !shipped {
		release = releaseWithHelm[map[string]string{"helm": "v4.1", "helm3": "v3.20"}[program]]
	}
	h := helmOnServer{program, asRKE2(t, server, release), release}
	t.Run("capabilities", h.testCapabilities)
	t.Run("values files and --set", h.testValues)
	t.Run("documents", h.testDocuments)
	t.Run("defaults and nulls", func(t *testing.T) {
		if !shipped {
			t.Skipf("no RKE2 release has Helm %s, whose nulls differ", series)
		}
		h.testNulls(t)
	})
}

// asRKE2 returns the address of a proxy to s that reports release as its version.
func asRKE2(t *testing.T, s *apiServer, release string) string {
	target := ocitest.Must(url.Parse(s.url))
	mux := http.NewServeMux()
	mux.Handle("/", &httputil.ReverseProxy{Transport: s.client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Authorization", "Bearer "+s.token)
	}})
	mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"major": "1", "minor": "%d", "gitVersion": %q}`, ocitest.Must(rke2.ParseVersion(release)).Minor, release)
	})
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// compare renders a chart with values and set, both with Helm and with bundler, and compares the objects.
func (h helmOnServer) compare(t *testing.T, files map[string]string, values string, set ...chart.Setting) {
	t.Helper()
	files["Chart.yaml"] = "apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: '>=1.32.0'\n" + files["Chart.yaml"]
	archive, dir := ocitest.Must(upstream.PackChart(files)), t.TempDir()
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	args := []string{"install", "web", file("app.tgz", string(archive)), "--kube-apiserver", h.address, "--dry-run=server",
		"--disable-openapi-validation", "-o", "json", "-f", file("values.yaml", values)}
	for _, s := range set {
		args = append(args, map[bool]string{true: "--set", false: "--set-string"}[s.Typed], s.Key+"="+s.Value)
	}
	var installed struct{ Manifest string }
	if err := json.Unmarshal([]byte(runHelmProgram(t, h.program, args...)), &installed); err != nil {
		t.Fatal(err)
	}
	theirs, ours := map[string]kube.Fields{}, map[string]kube.Fields{}
	for _, o := range ocitest.Must(kube.Parse("helm", []byte(installed.Manifest))) {
		theirs[o.String()] = o.Fields
	}
	version := ocitest.Must(rke2.ParseVersion(h.release))
	given := ocitest.Must(chart.ReadValues([]byte(values), version.Helm()))
	r := chart.Release{Name: "web", Namespace: "default", KubeVersion: h.release, APIVersions: kube.Builtin(version.Minor).Names(), Values: given, Set: set}
	for _, f := range ocitest.Must(ocitest.Must(chart.Load(archive)).Render(r)).Files {
		for _, o := range ocitest.Must(kube.Parse(f.Path, f.Manifest())) {
			if annotations, _ := o.Get("metadata", "annotations").(kube.Fields); !f.Skips(annotations) {
				ours[o.String()] = o.Fields
			}
		}
	}
	if len(ours) == 0 || !reflect.DeepEqual(ours, theirs) {
		t.Errorf("of %q with %q\nHelm makes    %v\nbundler makes %v", files, values, theirs, ours)
	}
}

// printing returns the template of a ConfigMap that holds the output of each action.
func printing(actions ...string) string {
	text := helmConfigMap + "data:\n"
	for i, action := range actions {
		text += fmt.Sprintf("  k%d: {{ tpl %q . | quote }}\n", i, "{{ "+action+" }}")
	}
	return text
}

func (h helmOnServer) testCapabilities(t *testing.T) {
	const version, has = ".Capabilities.KubeVersion", ".Capabilities.APIVersions.Has "
	h.compare(t, map[string]string{"templates/a.yaml": printing(
		version, version+".Version", version+".GitVersion", version+".Major", version+".Minor", version+".String",
		"toYaml "+version, "toJson "+version, "toString "+version, "quote "+version, `printf "%s" `+version,
		"trunc 2 .Capabilities.HelmVersion.Version", ".Release.Service", ".Release.Revision", ".Chart.Name",
		has+`"apps/v1/Scale"`, has+`"v1/Eviction"`, has+`"v1/TokenRequest"`, has+`"policy/v1"`, has+`"policy/v1beta1"`,
	)}, "")
}

func (h helmOnServer) testValues(t *testing.T) {
	const values = "a: {x: 1}\na: {z: 1.30}\nbase: &b {size: 1}\nabove: {size: 2, <<: *b}\nlist: [{keep: yes}]\n---\nsecond: 1\n"
	h.compare(t, map[string]string{"values.yaml": "gone: 1\n---\nlater: 1\n", "templates/a.yaml": printing("toJson .Values", ".Values.big")}, values,
		chart.Setting{Key: "order", Value: "text"}, chart.Setting{Key: "order", Value: "1", Typed: true},
		chart.Setting{Key: "big", Value: "10000000", Typed: true}, chart.Setting{Key: "gone", Value: "null", Typed: true},
		chart.Setting{Key: "list[0].name", Value: `a\,b`}, chart.Setting{Key: `dot\.ted`, Value: `{x\,y}`})
}

func (h helmOnServer) testDocuments(t *testing.T) {
	named := func(name string) string { return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" }
	text := "\n  " + named("a") + "data:\n  text: |+\n    kept\n\n\n---" + named("b") + "--- # a comment\n" + named("c") +
		"---\n---\n\n" + named("d") + "  annotations: {helm.sh/hook: crd-install}\n"
	h.compare(t, map[string]string{"templates/a.yaml": text}, "")
}

// testNulls compares random trees of values, with nulls at every level, in a chart, its subchart and the user's file.
func (h helmOnServer) testNulls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tree func(depth int) map[string]any
	tree = func(depth int) map[string]any {
		values := map[string]any{}
		for _, key := range []string{"a", "b", "c", "d", "e"} {
			switch choice := random.IntN(5); {
			case choice == 0:
				values[key] = nil
			case choice == 1:
				values[key] = random.IntN(100)
			case choice < 4 && depth > 0:
				values[key] = tree(depth - 1)
			}
		}
		return values
	}
	with := func(keys ...string) string {
		values := tree(2)
		for _, key := range keys {
			values[key] = tree(2)
		}
		return string(ocitest.Must(json.Marshal(values)))
	}
	for i := range 20 {
		h.compare(t, map[string]string{
			"Chart.yaml":  []string{"", "dependencies: [{name: db, version: 1.0.0}]\n"}[i%2],
			"values.yaml": with("global", "db"), "templates/a.yaml": printing("toJson .Values"),
			"charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n", "charts/db/values.yaml": with("global"),
		}, with("global", "db"))
	}
}
