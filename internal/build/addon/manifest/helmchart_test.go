package manifest_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, got []byte) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s differs (%v); got\n%s", path, err, got)
	}
}

func refused(t *testing.T, err error, reason string) {
	t.Helper()
	if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want bad input with %q", err, reason)
	}
}

func parse(text string) []kube.Object { return ocitest.Must(kube.Parse("in.yaml", []byte(text))) }

func chartAddon(values profile.Values) profile.Addon {
	return profile.Addon{Name: "app", Namespace: "123", Chart: &profile.Chart{Values: values, FailurePolicy: rke2.Retry}}
}

var archive = []byte("\x1f\x8b\x08 a chart")

// retrying is the first release of its series that has the policy retry.
var retrying = rke2.Version{Major: 1, Minor: 35, Patch: 7, Release: 1}

func TestEachReleaseGetsOnlyThePolicyFieldsThatItAccepts(t *testing.T) {
	t.Parallel()
	older := rke2.Version{Major: 1, Minor: 35, Patch: 6, Release: 1}
	for _, c := range []struct {
		version         rke2.Version
		wanted, written rke2.FailurePolicy
		force, marked   any
	}{
		{retrying, rke2.Retry, rke2.Retry, true, "true"},
		{retrying, rke2.Abort, rke2.Abort, true, nil},
		{retrying, rke2.Reinstall, rke2.Reinstall, true, nil},
		{older, rke2.Retry, rke2.Abort, nil, "true"},
		{older, rke2.Abort, rke2.Abort, nil, nil},
		{older, rke2.Reinstall, rke2.Reinstall, nil, nil},
	} {
		addon := chartAddon(nil)
		addon.Chart.FailurePolicy = c.wanted
		head, body, err := manifest.HelmChart(addon, c.version, archive)
		if err != nil {
			t.Fatal(err)
		}
		o := parse(string(head) + string(body))[0]
		if o.Text("spec", "failurePolicy") != string(c.written) || o.Get("spec", "forceConflicts") != c.force ||
			o.Get("metadata", "annotations", rke2.RetryAnnotation) != c.marked || string(body) != o.Text("spec", "chartContent")+"\n" {
			t.Errorf("%s on %s gives\n%s%s", c.wanted, c.version, head, body)
		}
	}
}

func TestHelmChartHasEverySetting(t *testing.T) {
	t.Parallel()
	addon := chartAddon(profile.Values{"replicas": int64(2), "probe": nil})
	addon.Chart.Bootstrap, addon.Chart.Timeout = true, 10*time.Minute
	head, body, err := manifest.HelmChart(addon, retrying, archive)
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "helmchart.yaml", slices.Concat(head, body))
}

func TestHelmReadsTheValuesThatWereGiven(t *testing.T) {
	t.Parallel()
	values := profile.Values{"null": nil, "on": true, "<<": profile.Values{"a": 1.5}, "empty": profile.Values{}, "list": []any{nil, int64(-1)}}
	for _, text := range []string{"no", "Y", "0755", "1e3", "1.10", "12:30", "2001-01-01", "~", "", " a", "a: b #c", "*a", "{{ .Release.Name }}",
		"---\nkind: Pod\n...\n", "a\r\nb", "\ta\n", "\u0085\u2028\x7f", "x\n  chartContent: y\n", "kept\n\n"} {
		values["zz "+text] = text
	}
	head, body, err := manifest.HelmChart(chartAddon(values), retrying, archive)
	if err != nil {
		t.Fatal(err)
	}
	objects := parse(string(head) + string(body))
	if len(objects) != 1 || objects[0].Text("spec", "chartContent") != base64.StdEncoding.EncodeToString(archive) {
		t.Fatalf("the pieces do not join:\n%s%s", head, body)
	}
	// Helm reads values with this library.
	read := ocitest.Must(yaml.YAMLToJSON([]byte(objects[0].Text("spec", "valuesContent"))))
	if got, want := read, ocitest.Must(json.Marshal(values)); !bytes.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if _, plain, _ := manifest.HelmChart(chartAddon(nil), retrying, archive); !bytes.Equal(body, plain) {
		t.Error("the body depends on the values")
	}
}

func TestOversizeChartFailsTheBuildWithItsSize(t *testing.T) {
	if testing.Short() {
		t.Skip("generates input at the size limits")
	}
	t.Parallel()
	for _, c := range []struct {
		chart, values int
		reason        string
	}{
		{700 << 10, 0, ""},
		{manifest.MaxChart, 0, ""},
		{manifest.MaxChart + 1, 0, "786433 bytes"},
		{800 << 10, 0, "the chart of app is 800.0 KiB"},
		{10, 1 << 20, "the values of app: they are 1.0 MiB"},
		{700 << 10, 700 << 10, "come to 1.6 MiB"},
	} {
		_, _, err := manifest.HelmChart(chartAddon(profile.Values{"a": strings.Repeat("x", c.values)}), retrying, make([]byte, c.chart))
		if c.reason != "" {
			refused(t, err, c.reason)
		} else if err != nil {
			t.Error(err)
		}
	}
}
