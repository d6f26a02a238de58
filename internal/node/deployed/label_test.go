package deployed

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestUnlabelLeavesTheLevelThatTheAddonsGive(t *testing.T) {
	t.Parallel()
	const baseline = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: apps, labels: {" + rke2.EnforceLabel + ": baseline}}}\n"
	labelling := v1
	labelling.manifest += baseline
	plain := Addon{Name: "plain", Objects: ocitest.Must(kube.Parse("test", []byte(baseline)))}
	for name, test := range map[string]struct {
		installed, wanted version
		addons            []Addon
		// level is as JSON, or "" if nothing may change yet.
		level string
	}{
		"none does":                {v1, v1, []Addon{v1.addon()}, "null"},
		"an upgrade is under way":  {v1, v2, []Addon{v2.addon()}, "null"},
		"a manifest does":          {v1, v1, []Addon{v1.addon(), plain}, `"baseline"`},
		"the chart does":           {labelling, labelling, []Addon{labelling.addon()}, `"baseline"`},
		"the chart may stop":       {labelling, v2, []Addon{v2.addon()}, ""},
		"delete hooks have to run": {v1, v1, []Addon{{Name: "app"}}, ""},
	} {
		c := &cluster{wants: test.wanted, history: []try{deployedAs(test.installed)}, job: "Complete"}
		done, err := c.look(t).Unlabel(t.Context(), Label{Manifest: rke2.LabelManifestPrefix + "apps", For: []string{"app"}}, test.addons)
		switch {
		case err != nil || done != (test.level != "") || done != (c.patches != nil):
			t.Errorf("%s: done is %t after %q, with %v", name, done, c.patches, err)
		case done && (!strings.Contains(c.patches[0], `"checksum":""`) || !strings.Contains(c.patches[1], `/enforce":`+test.level)):
			t.Errorf("%s: the patches are %q", name, c.patches)
		}
	}
}
