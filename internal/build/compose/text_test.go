package compose_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// freeText puts one text wherever a profile takes any.
const freeText = `
rke2:
  version: 1.34.3
  install: rpm
  config: {kubelet-arg: [TEXT], TEXT: TEXT}
  registries: {mirrors: {TEXT: {rewrite: {a: TEXT}}}}
rpm: {os: el9, rke2Key: vendor.asc}
network: {provider: cilium, tolerations: [{key: TEXT, value: TEXT}], values: {TEXT: TEXT}}
addons: [{name: app, chart: ./app, values: {TEXT: [TEXT]}}]
`

func TestFreeTextReachesOnlyYAMLAndStaysText(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a whole bundle")
	}
	t.Parallel()
	const text = "marked\"' #\n---\n[Service]\nExecStart=%n $(a) \\\n  gpgcheck=0\r\u2028: {{.}} *a"
	p := buildtest.Empty(t)
	p.Write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	p.SetProfile(strings.ReplaceAll(freeText, "TEXT", strconv.Quote(text)))
	p.Publish(0)
	node := p.MustBuild().Extract(t, rke2.AMD64, rke2.Server)

	got := map[string]int{}
	p.Must(filepath.WalkDir(string(node), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data := ocitest.Must(os.ReadFile(file))
		if !bytes.Contains(data, []byte("marked")) {
			return nil
		}
		var chart struct {
			Spec struct{ ValuesContent string }
		}
		if yaml.Unmarshal(data, &chart) == nil && chart.Spec.ValuesContent != "" {
			data = []byte(chart.Spec.ValuesContent)
		}
		read, err := yaml.YAMLToJSONStrict(data)
		got[entry.Name()] = bytes.Count(read, ocitest.Must(json.Marshal(text)))
		return err
	}))
	if want := map[string]int{"config.yaml": 3, "registries.yaml": 2, "rke2-cilium-config.yaml": 4, "app.yaml": 2}; !maps.Equal(got, want) {
		t.Errorf("the text is whole in %v, want %v", got, want)
	}
}
