package chart

import (
	"bytes"
	"fmt"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Setting is one argument of Helm's --set or --set-string.
type Setting struct {
	Key, Value string
	// Typed means --set, which reads numbers, booleans and null.
	Typed bool
}

// ReadValues reads the text of a values file exactly as a version of Helm does. Helm 3 reads only the first document.
// The error may quote the text.
func ReadValues(text []byte, version rke2.Helm) (profile.Values, error) {
	if !version.Is3() {
		return loader.LoadValues(bytes.NewReader(text))
	}
	values := profile.Values{}
	err := yaml.Unmarshal(text, &values)
	return values, err
}

// values returns a new copy of the release's values, with the types that they have after Helm has read its arguments.
func (r Release) values() (map[string]any, error) {
	text, err := yaml.Marshal(r.Values)
	if err != nil {
		return nil, err
	}
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	// Helm applies every --set before the first --set-string.
	for _, typed := range []bool{true, false} {
		for _, s := range r.Set {
			if s.Typed != typed {
				continue
			}
			if err := s.apply(values); err != nil {
				return nil, fmt.Errorf("spec.set: Helm cannot apply %.80q; correct it, or move it to valuesContent: %w", s.Key, err)
			}
		}
	}
	return values, nil
}

func (s Setting) apply(values map[string]any) error {
	if s.Typed {
		return strvals.ParseInto(s.Key+"="+s.Value, values)
	}
	return strvals.ParseIntoString(s.Key+"="+s.Value, values)
}

// rereadDefaults drops the documents of values.yaml that the release's Helm does not read.
func (r Release) rereadDefaults(loaded *helm.Chart) (err error) {
	if !r.helm().Is3() {
		return nil
	}
	for _, c := range withSubcharts(loaded) {
		for _, file := range c.Raw {
			if file.Name != "values.yaml" || !bytes.Contains(file.Data, []byte("\n---")) {
				continue
			}
			if c.Values, err = ReadValues(file.Data, r.helm()); err != nil {
				return fmt.Errorf("%s: Helm 3 cannot read values.yaml; correct it: %w", c.ChartFullPath(), err)
			}
		}
	}
	return nil
}
