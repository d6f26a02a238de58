package rke2_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	yaml11 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// awkwardTexts joins pieces that mean something to YAML 1.1, which RKE2 reads.
func awkwardTexts() []string {
	pieces := append(strings.Fields(`y n yes No on off true False null ~ 0 1 007 0644 0x1f 0b1 1_000 1.30 1e3 e .inf .nan 12:30 2026-01-02
		10.0.0.1 /16 99999999999999999999 https://a:9345 - + . = << : # & * ! | > ' " % @ , ? [ ] { } \ --- a é 😀`),
		"", " ", "\t", "\n", "\r", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\uFEFF")
	random := rand.New(rand.NewPCG(1, 2))
	texts := slices.Clone(pieces)
	for range 3000 {
		text := ""
		for range 2 + random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		texts = append(texts, text)
	}
	return texts
}

func TestConfigKeepsAnyTextAsText(t *testing.T) {
	t.Parallel()
	for _, text := range awkwardTexts() {
		data := rke2.Config{"a": rke2.Scalar(text), "b": rke2.List(text, "x"), "c" + text: rke2.List()}.YAML()
		var read yaml11.MapSlice
		if err := yaml11.Unmarshal(data, &read); err != nil {
			t.Fatalf("%q: %v\n%s", text, err, data)
		}
		// RKE2 makes a flag of each value by printing it.
		if got, want := fmt.Sprint(read), fmt.Sprintf("[{a %[1]s} {b [%[1]s x]} {c%[1]s []}]", text); got != want {
			t.Fatalf("got %q, want %q from\n%s", got, want, data)
		}
	}
}

func TestRegistriesKeepAnyTextAsText(t *testing.T) {
	t.Parallel()
	for _, text := range awkwardTexts()[:1000] {
		want := rke2.Registries{
			Mirrors: map[string]rke2.Mirror{text: {Endpoint: []string{text}, Rewrite: map[string]string{text: text}}, "empty": {}},
			Configs: map[string]rke2.RegistryConfig{
				text:    {TLS: &rke2.RegistryTLS{CAFile: text, CertFile: "/c", KeyFile: "/k", InsecureSkipVerify: true}},
				"empty": {},
			},
		}
		var got rke2.Registries
		if err := yaml.UnmarshalStrict(want.YAML(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %+v, %v from\n%s", text, got, err, want.YAML())
		}
	}
}

func TestAgentGetsNoServerSetting(t *testing.T) {
	t.Parallel()
	server := rke2.Config{"cni": rke2.Scalar("canal"), "tls-san+": rke2.List("a"), "profile": rke2.Scalar("cis"), "node-label+": rke2.List("a=b")}
	if got := string(server.ForAgent().YAML()); got != "node-label+:\n  - a=b\nprofile: cis\n" || len(server) != 4 {
		t.Errorf("got %q, leaving %v", got, server)
	}
}
