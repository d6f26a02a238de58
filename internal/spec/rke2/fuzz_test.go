package rke2_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	yaml11 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func FuzzParseVersion(f *testing.F) {
	f.Add("v1.34.3+rke2r1", "1.34.3~rc1~rke2r2")
	f.Add("V1.36.4-RC01%2Brke2r1", "1.36.4-rke2r1")
	f.Fuzz(func(t *testing.T, left, right string) {
		a, err := rke2.ParseVersion(left)
		if err != nil || a.Release == 0 {
			return
		}
		_, tag, _ := strings.Cut(a.RuntimeImage(), ":")
		for _, spelling := range []string{a.String(), a.RPM(), tag} {
			if again, err := rke2.ParseVersion(spelling); err != nil || again != a {
				t.Errorf("%s reads back as %s, %v", spelling, again, err)
			}
		}
		if b, err := rke2.ParseVersion(right); err == nil && a.Compare(b) != -b.Compare(a) {
			t.Errorf("%s and %s disagree on their order", a, b)
		}
	})
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "<<", "true", "0644", "a\ntoken: b", strings.Repeat("k", 1024), strings.Repeat(`\.`, 400)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		data := rke2.Config{text: rke2.Scalar(text), text + "+": rke2.List(text, "x")}.YAML()
		var read yaml11.MapSlice
		// RKE2 makes a flag of each value by printing it.
		if err := yaml11.Unmarshal(data, &read); err != nil || fmt.Sprint(read) != fmt.Sprintf("[{%[1]s %[1]s} {%[1]s+ [%[1]s x]}]", text) {
			t.Errorf("RKE2 reads %q (%v) from\n%s", read, err, data)
		}

		want := rke2.Registries{
			Mirrors: map[string]rke2.Mirror{text: {Endpoint: []string{text}, Rewrite: map[string]string{text: text}}, text + "2": {}},
			Configs: map[string]rke2.RegistryConfig{text: {TLS: &rke2.RegistryTLS{CAFile: text, KeyFile: "/k"}}},
		}
		var got rke2.Registries
		if err := yaml.UnmarshalStrict(want.YAML(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("RKE2 reads %+v (%v) from\n%s", got, err, want.YAML())
		}
	})
}
