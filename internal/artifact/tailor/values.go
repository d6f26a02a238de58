package tailor

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/pkg/layout"
)

// valuesByPath returns the site's values for each chart that the bundle installs, by the path of its manifest.
func valuesByPath(c bundle.Config, s *site.File) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, addon := range s.Addons {
		if !c.Sites.Charts[name].Absent {
			values[layout.ManifestsDir+"/"+name+".yaml"] = addon.Values
		}
	}
	return values
}

// withValues merges a site's values into the manifest of a HelmChart. The result has the bytes that a profile with the
// merged values would give.
func withValues(manifest []byte, values json.RawMessage) ([]byte, error) {
	// The archive is the last line, and is left as it is.
	cut := bytes.LastIndex(manifest, []byte("\n"+kube.ChartContentKey)) + 1
	objects, err := kube.Parse("the bundle's manifest", manifest[:cut])
	if err != nil || len(objects) != 1 || objects[0].Get("spec") == nil {
		return nil, errors.Join(errors.New("it is not the manifest of a chart"), err)
	}
	chart := objects[0]
	documents, err := kube.Documents("the profile's values", []byte(chart.Text("spec", "valuesContent")))
	if err != nil {
		return nil, err
	}
	var base, over kube.Fields
	if len(documents) > 0 {
		base, _ = documents[0].Value.(kube.Fields)
	}
	decoder := json.NewDecoder(bytes.NewReader(values))
	decoder.UseNumber()
	if err := decoder.Decode(&over); err != nil {
		return nil, err
	}
	if merged := kube.MergeValues(base, over); len(merged) > 0 {
		text, err := kube.Encode([]kube.Object{{Fields: merged}})
		if err != nil {
			return nil, err
		}
		spec, _ := chart.Get("spec").(kube.Fields)
		spec["valuesContent"] = string(text)
	}
	head, err := kube.Encode(objects)
	return append(head, manifest[cut:]...), err
}
