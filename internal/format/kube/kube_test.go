package kube_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
)

const head = "apiVersion: v1\nkind: A\n"

func TestEverySpellingGivesTheSameObject(t *testing.T) {
	t.Parallel()
	clean := head + "big: 9007199254740993\nmode: 0644\nflag: yes\ntext: |\n  é\n"
	asJSON := `{"apiVersion":"v1","kind":"A","big":9007199254740993,"mode":420,"flag":true,"text":"\u00e9\n"}`
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := kube.Fields{
		"apiVersion": "v1", "kind": "A", "big": json.Number("9007199254740993"), "mode": json.Number("420"), "flag": true, "text": "é\n",
	}
	for _, text := range []string{
		clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), asJSON,
		"---\n# nothing\n--- # more\n" + clean + "---\n", "apiVersion: v1\nkind: List\nitems: [" + asJSON + "]",
	} {
		if got, err := kube.Parse("f", []byte(text)); err != nil || len(got) != 1 || !reflect.DeepEqual(got[0].Fields, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestAnErrorNamesThePlaceAndQuotesNoValue(t *testing.T) {
	t.Parallel()
	bomb := head + "a0: &a0 " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a0,", 90) + "]"
	for want, text := range map[string]string{
		"f:6: not valid YAML":        head + "---\n" + head + "a: b: hunter2\n",
		"f:4: an object has no kind": head + "---\na: hunter2\n",
		"has no apiVersion":          "kind: A",
		"not a Kubernetes object":    "hunter2",
		"starts with *":              head + "a: *hunter2",
		"remove the tag":             head + "a: !!int hunter2",
		"unrendered":                 head + "a: {{ hunter2 }}",
		"save it as UTF-8":           head + "a: \xe9",
		"deeper than 200":            head + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300),
		"aliases":                    bomb,
		"larger than 64":             strings.Repeat(" ", kube.MaxSize+1),
	} {
		if _, err := kube.Parse("f", []byte(text)); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "on", "1e3", "0x1F", "<<", "~", "a: b", "a:", "a\n---\nb\n", " a\nb", "a\n\n", "a\n  \n b", "a\r\n", "\u0085\x7f\u2028😀", "2026-01-01", strings.Repeat("k", 2000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		want := kube.Fields{"a": kube.Fields{text: []any{text, []any{text}, kube.Fields{text: kube.Fields{}}}}, "b": text}
		data, err := kube.Encode([]kube.Object{{Fields: want}})
		var got kube.Fields
		if err = errors.Join(err, yaml.Unmarshal(data, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Kubernetes reads\n%s\nas %q, %v", data, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{head + "---\n" + head, head + "a: &a {b: [1, 2.5, ~]}\nc: {<<: *a}", `{"apiVersion":"v1","kind":"PodList","items":[{}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := kube.Parse("f", data)
		if err != nil {
			return
		}
		encoded, err := kube.Encode(objects)
		again, parseErr := kube.Parse("f", encoded)
		if err != nil || parseErr != nil || !slices.EqualFunc(objects, again, func(a, b kube.Object) bool { return a.String() == b.String() }) {
			t.Errorf("%s does not read back: %v, %v", encoded, err, parseErr)
		}
	})
}

func TestAPIsFollowTheVersionAndTheAddons(t *testing.T) {
	t.Parallel()
	objects, err := kube.Parse("f", []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec: {group: a.test, scope: Cluster, names: {kind: A}, versions: [{name: v1, served: true}, {name: v0, served: false}]}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, spec: {group: b.test, version: v1}}`))
	if err != nil {
		t.Fatal(err)
	}
	base := kube.Builtin(33)
	apis := base.With(objects).WithNames("c.test/v1/C", "v1/Node")
	for name, want := range map[string]bool{
		"a.test/v1 A": true, "a.test/v0 A": false, "b.test/v1 Any": true, "c.test/v1 C": true, "c.test/v1 D": false, "apps/v1 Typo": false,
		"networking.k8s.io/v1 ServiceCIDR": true, "resource.k8s.io/v1 DeviceClass": false, "flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema": false,
	} {
		if version, kind, _ := strings.Cut(name, " "); apis.Serves(version, kind) != want {
			t.Errorf("serves %s: want %v", name, want)
		}
	}
	if base.Serves("a.test/v1", "A") {
		t.Error("With changed its receiver")
	}
	if got := fmt.Sprint(apis.Namespaced("a.test/v1", "A"), apis.Namespaced("v1", "Node"), apis.Namespaced("x/v1", "X")); got != "false false true" {
		t.Errorf("namespaced: %s", got)
	}
	if got := (kube.APIs{}).With(objects).Names(); !slices.Equal(got, []string{"a.test/v1", "a.test/v1/A", "b.test/v1"}) {
		t.Errorf("names: %q", got)
	}
}
