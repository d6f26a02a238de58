package chart

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestNullsAreKeptOrRemovedAsByTheReleasesHelm(t *testing.T) {
	t.Parallel()
	c := loaded(t, sample("app", "1.0.0", "", texts{
		"values.yaml": "empty: null\nin: {set: 1, unset: null}\n", "templates/a.yaml": "{{ .Capabilities.HelmVersion.Version }} {{ toJson .Values }}",
	}))
	r := release(values{"in": values{"set": nil, "unset": nil, "unknown": nil}})
	for version, want := range map[string]string{
		"v1.34.3+rke2r1": `v3.19.4 {"empty":null,"in":{"unknown":null}}`,
		"v1.34.4+rke2r1": `v3.19.5 {"empty":null,"in":{}}`,
		"v1.34.9+rke2r1": `v4.1.4 {"empty":null,"in":{"unknown":null,"unset":null}}`,
	} {
		r.KubeVersion = version
		contains(t, rendered(t, c, r), want)
	}
}

func TestAFunctionOfHelm4FailsOnAReleaseWithHelm3(t *testing.T) {
	t.Parallel()
	c, r := withTemplate(t, `{{ mustToYaml (dict "a" 1) }}`), release(nil)
	_, err := c.Render(r)
	refused(t, err, failure.Input, "mustToYaml", "Helm v3.18.4")
	r.KubeVersion = "v1.34.9+rke2r1"
	contains(t, rendered(t, c, r), "a: 1")
}
