package tailor

import (
	"encoding/json"
	"testing"

	"github.com/bundler/bundler/internal/format/kube"
)

func manifestWith(t *testing.T, values string) []byte {
	t.Helper()
	spec := kube.Fields{"targetNamespace": "apps"}
	if values != "" {
		text, err := kube.Encode([]kube.Object{{Fields: kube.Fields{"v": json.RawMessage(values)}}})
		if err != nil {
			t.Fatal(err)
		}
		spec["valuesContent"] = string(text)
	}
	head, err := kube.Encode([]kube.Object{{Fields: kube.Fields{"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "spec": spec}}})
	if err != nil {
		t.Fatal(err)
	}
	return append(head, kube.ChartContentKey+"H4sI\n"...)
}

func TestASitesValuesGiveTheManifestOfTheMergedValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ base, over, merged string }{
		{``, `{"a":1}`, `{"a":1}`},
		{`{"a":{"b":1,"c":[1,2]}}`, `{"a":{"c":[3],"d":null}}`, `{"a":{"b":1,"c":[3],"d":null}}`},
		{`{"big":9007199254740993,"small":1e-7,"huge":1e+21,"f":0.1}`, `{"n":9007199254740995}`, `{"big":9007199254740993,"small":1e-7,"huge":1e+21,"f":0.1,"n":9007199254740995}`},
		{`{"yes":"no","010":"010","<<":"1.30","t":"a\n\n"}`, `{"x":"\n  chartContent: y\n---\nz: {{ . }}"}`, `{"yes":"no","010":"010","<<":"1.30","t":"a\n\n","x":"\n  chartContent: y\n---\nz: {{ . }}"}`},
	} {
		got, err := withValues(manifestWith(t, c.base), json.RawMessage(`{"v":`+c.over+`}`))
		if want := manifestWith(t, c.merged); err != nil || string(got) != string(want) {
			t.Errorf("%s under %s: %v\n%s\nwant:\n%s", c.base, c.over, err, got, want)
		}
	}
}
