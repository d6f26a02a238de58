package shape_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
)

func parse(text string) []kube.Object { return ocitest.Must(kube.Parse("in.yaml", []byte(text))) }

func read(name string) string { return string(ocitest.Must(os.ReadFile("testdata/" + name))) }

// check returns the problems of the first object in text. The rest are installed beside it.
func check(text string, direct, helm4 bool) string {
	objects := parse(text)
	objects[0].Direct = direct
	return strings.Join(shape.NewCluster(34, helm4, objects).Check(objects[0]), "\n")
}

func wantProblem(t *testing.T, text, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "hunter2") {
		t.Errorf("%s\ngives %q, want %q", text, got, want)
	}
}

func TestEachInstallerRefusesWhatItDoesAtTheSite(t *testing.T) {
	t.Parallel()
	crd := "\n---\n" + read("crd.yaml")
	for _, entry := range strings.Split(read("objects.yaml"), "--- # ")[1:] {
		head, text, _ := strings.Cut(entry, "\n")
		when, message, _ := strings.Cut(head, " ")
		wantProblem(t, "Helm 4: "+text, check(text+crd, false, true), message)
		if when == "helm4" {
			message = ""
		}
		wantProblem(t, "Helm 3: "+text, check(text+crd, false, false), message)
		wantProblem(t, "RKE2: "+text, check(text+crd, true, true), message)
	}
}

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	release   = "apiVersion: other.test/v1\nkind: Release\nmetadata: {name: a}\n"
)

func TestWhatYAMLLosesIsFound(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, inManifest, inChart string }{
		{configMap + release, "kind is repeated on line 5, so what stands before it is lost", "put a line of ---"},
		{"---\n" + configMap + strings.Replace(configMap, "name: a", "name: b", 1), "metadata is repeated on line 7", "put a line of ---"},
		{configMap + "data: {a: hunter2, a: b}", "data.a is repeated on line 4", ""},
		{configMap + "data: {a: hunter2}\ndata: {b: c}", "data is repeated on line 5", "data is repeated, so"},
		{release + "spec: {env: [{name: A, name: B}]}", "spec.env[0].name is repeated", "spec.env[0].name is repeated"},
		{"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: a,0123}}", "stringData has a key on line 1 that", "stringData has a key that"},
		{`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "a", "type": "b"}`, "type is repeated", ""},
		{"apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b, a: c}}", "data.a is repeated on line 4", ""},
		{"apiVersion: v1\nkind: List\nitems: []\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]", "", ""},
		{"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {a: b, a: c}}", "metadata.labels.a is repeated", ""},
		{configMap + configMap, "", ""},
		{configMap + "data: {}\ndata: {a: b, a: b}", "", ""},
		{release + "spec: {a: &base {b: 1, c: 2}, d: {<<: *base, b: 3}, e: {<<: [*base, {b: 4}]}}", "", ""},
		{configMap + "data: {1.10: a}", "data has the key 1.10 on line 4, which YAML reads as 1.1", "the key 1.10"},
		{configMap + "data: {on: a}", "reads as true", "reads as true"},
		{configMap + "data: {'on': a, true: b, 80: c}", "", ""},
		{release + "spec: {image: {tag: 1.10}}", "spec.image.tag is read as a number on line 4", "spec.image.tag"},
		{release + "spec: {image.tag: 010}", "is read as a number", "is read as a number"},
		{"{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {version: 1.0}}\n---\n" + strings.Replace(read("crd.yaml"), "ratio:", "version:", 1), "", ""},
		{release + "spec: {tag: 1.25, version: '1.10', ratio: 0.50, mode: 0644, showVersion: yes}", "", ""},
	} {
		wantProblem(t, c.text, check(c.text, true, false), c.inManifest)
		wantProblem(t, c.text, check(c.text, false, false), c.inChart)
	}
}

func TestACustomResourceGetsTheBenefitOfTheDoubt(t *testing.T) {
	t.Parallel()
	const gear = "{apiVersion: shape.test/v1, kind: Gear, metadata: {name: a}, spec: {axles: [{size: 1}]}}\n---\n"
	crd := read("crd.yaml") + "---\n"
	wantProblem(t, gear, check(gear+crd, true, true), "is required")
	for reason, others := range map[string]string{
		"no CRD":               "",
		"another copy allows":  crd + strings.Replace(crd, "required: [name], ", "", 1),
		"a webhook completes":  crd + "{apiVersion: a/v1, kind: MutatingWebhookConfiguration, webhooks: [{rules: [{apiGroups: [shape.test]}]}]}",
		"a schema has a $ref":  strings.Replace(crd, "required: [name], ", "$ref: '#/a', ", 1),
		"a schema is not read": strings.Replace(crd, "required: [metal]", "required: 7", 1),
	} {
		wantProblem(t, reason, check(gear+others, true, true), "")
	}
}

func TestQuoteKeepsTheTextThatWasWritten(t *testing.T) {
	t.Parallel()
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: &l {v: Q1.10Q}, annotations: {<<: *l}}, " +
		"spec: {priority: 010, containers: [{args: [Q0755Q, QyesQ, Q60Q]}]}}"
	written := parse(strings.ReplaceAll(pod, "Q", ""))[0]
	if at, differ := kube.Difference(shape.Quote(written), parse(strings.ReplaceAll(pod, "Q", `"`))[0]); differ {
		t.Errorf("%s is not as it was written", at)
	}
	if written.Text("metadata", "labels", "v") != "" {
		t.Error("the input changed")
	}
}

func FuzzAnyObjectIsChecked(f *testing.F) {
	for _, entry := range strings.Split(read("objects.yaml"), "--- # ")[1:] {
		_, text, _ := strings.Cut(entry, "\n")
		f.Add(text + "---\n" + read("crd.yaml"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := kube.Parse("in.yaml", []byte(text))
		cluster := shape.NewCluster(34, true, objects)
		for _, o := range objects {
			if at, changed := kube.Difference(o, shape.Quote(o)); len(cluster.Check(o)) == 0 && changed {
				t.Errorf("%s changes without a problem", at)
			}
		}
	})
}
