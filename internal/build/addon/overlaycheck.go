package addon

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// valuesCheck finds the values in HelmCharts and HelmChartConfigs that would not reach a chart as they are written.
type valuesCheck struct {
	sources
	// charts lists the namespaces in which the cluster has a HelmChart of each name.
	charts map[string][]string
}

func newValuesCheck(prof *profile.Profile, version rke2.Version, resources []resource) valuesCheck {
	c := valuesCheck{sourcesOf(prof, version, resources), map[string][]string{}}
	names := version.PackagedCharts(prof.ServerConfig(version))
	for _, a := range prof.Addons {
		if a.Chart != nil || a.Absent {
			names = append(names, a.Name)
		}
	}
	for _, name := range names {
		c.charts[name] = []string{manifest.SystemNamespace}
	}
	for _, r := range resources {
		if isHelmChart(r.Object) {
			c.charts[r.Name()] = append(c.charts[r.Name()], r.In)
		}
	}
	return c
}

// check adds to out the findings and warnings about its resources, and returns the errors in them.
func (c valuesCheck) check(out *Rendered) error {
	var errs []error
	for _, r := range out.installed {
		if discover.IsTestHook(r.Object) {
			continue
		}
		report := reporter{out, r}
		if !isHelmChart(r.Object) && !isChartConfig(r.Object) {
			c.checkSupplied(report)
			continue
		}
		spec, err := c.addFields(&given{}, r)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		c.checkFields(report, spec)
		c.checkSecrets(report, spec)
		if isChartConfig(r.Object) {
			c.checkConfig(report, spec)
		}
		if !r.secret {
			c.checkContent(report)
		}
	}
	return errors.Join(errs...)
}

// reporter adds findings and warnings about one resource to its add-on.
type reporter struct {
	out *Rendered
	resource
}

// find adds the finding check/ADDON/Kind/name[/part], unless the add-on has it already.
func (r reporter) find(check, part, format string, args ...any) {
	name := strings.TrimSuffix(fmt.Sprintf("%s/%s/%s/%s", check, r.owner, r.Object, part), "/")
	if !slices.ContainsFunc(r.out.Findings, func(f profile.Finding) bool { return f.Name == name }) {
		message := fmt.Sprintf("add-on %s: %s %s", r.owner, r.Object, fmt.Sprintf(format, args...))
		r.out.Findings = append(r.out.Findings, profile.Finding{Name: name, Message: message})
	}
}

// checkFields finds the fields that the API server drops, because the release's CRD does not have them.
func (c valuesCheck) checkFields(r reporter, spec helmSpec) {
	if len(spec.values) > 0 && !c.version.ReadsStructuredValues() {
		r.find("ignored-values", "values", "has spec.values, which RKE2 %s ignores; use valuesContent, or v1.33.11, v1.34.7, v1.35.4 or later", c.version)
	}
	if len(spec.secrets) > 0 && !c.version.ReadsValuesSecrets() {
		r.find("ignored-values", "valuesSecrets", "has spec.valuesSecrets, which RKE2 %s ignores; use valuesContent, or v1.30.12, v1.31.8, v1.32.4 or later", c.version)
	}
	if isChartConfig(r.Object) && r.Get("spec", "set") != nil {
		r.find("ignored-values", "set", "has spec.set, which only a HelmChart has, so RKE2 ignores it; move those values to valuesContent")
	}
	fields, _ := r.Get("spec").(kube.Fields)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if strings.HasPrefix(strings.ToLower(field), "value") && !slices.Contains(valuesFields, field) && fields[field] != nil {
			r.find("ignored-values", field, "has spec.%.80s, which is not a field, so RKE2 ignores it; use one of %s", field, strings.Join(valuesFields, ", "))
		}
	}
}

// valuesFields are the fields that give values in both a HelmChart and a HelmChartConfig.
var valuesFields = []string{"valuesContent", "values", "valuesSecrets"}

func (c valuesCheck) checkSecrets(r reporter, spec helmSpec) {
	for _, ref := range spec.secrets {
		if len(ref.Keys) == 0 {
			r.find("ignored-values", ref.Name, "names no keys of Secret/%s in valuesSecrets, so RKE2 does not read it; list them under keys", ref.Name)
		}
	}
	for _, key := range c.secretKeys(r.resource, spec) {
		switch {
		case key.found, key.supplied != nil:
		case key.optional:
			r.find("values-secret", key.secret, "takes values from %s if the site creates it, and was rendered without them, so its images are unknown; "+
				"declare it under secrets, add it to a manifest, or waive this and list any image that those values need in images.include", key)
		default:
			r.find("values-secret", key.secret, "takes values from %s in %s, which no add-on creates, so the chart waits for it and its images are unknown; "+
				"declare it under secrets, add it to a manifest, or if the site creates it, waive this and list any image that the bundle then lacks in images.include", key, r.In)
		}
	}
}

func (c valuesCheck) checkConfig(r reporter, spec helmSpec) {
	all, namespaces := c.configs[r.helmName()], c.charts[r.Name()]
	unconfigured := slices.IndexFunc(namespaces, func(namespace string) bool { return c.configs[helmName{namespace, r.Name()}] == nil })
	switch first := all[0]; {
	case !sameValues(first, r.resource) && first.owner == SourceRKE2:
		r.find("chart-config", "", "and the network section both tune a chart that can have only one HelmChartConfig; move its values to network.values")
	case !sameValues(first, r.resource):
		r.find("chart-config", "", "is also in the add-on %s, with other values, and each would replace the other; merge them into one", first.owner)
	case slices.Contains(namespaces, r.In):
	case unconfigured >= 0:
		r.find("chart-config", "", "is in the namespace %s, but its HelmChart is in %s, so it would be ignored; set its metadata.namespace to %[2]s", r.In, namespaces[unconfigured])
	case spec.content != "" && !strings.HasPrefix(r.Name(), "rke2-"):
		r.find("chart-config", "", "matches no HelmChart in %s, so its values would be ignored; correct its name, or waive this if the site creates that chart", r.In)
	}
}

func sameValues(a, b resource) bool {
	return !slices.ContainsFunc(valuesFields, func(field string) bool {
		return !reflect.DeepEqual(a.Get("spec", field), b.Get("spec", field))
	})
}

// parseContent reads valuesContent with positions, which Helm's reader does not give.
func parseContent(r resource, report *yamldoc.Report) []yamldoc.Value {
	return yamldoc.ParseValues(r.String()+" valuesContent", []byte(r.Text("spec", "valuesContent")), report)
}

// unreadableContent explains why Helm refuses the valuesContent of r.
func unreadableContent(r resource) error {
	var report yamldoc.Report
	for _, document := range parseContent(r, &report) {
		document.Data()
	}
	if err := report.Err(); err != nil && !r.secret {
		return err
	}
	return fmt.Errorf("%s: Helm cannot read valuesContent; make it a YAML map whose keys are text", r)
}

// checkContent finds where Helm reads valuesContent differently from how it looks. The text is delivered as it is.
func (c valuesCheck) checkContent(r reporter) {
	var report yamldoc.Report
	documents := parseContent(r.resource, &report)
	if len(documents) > 1 && c.version.Helm().Is3() {
		r.find("ignored-values", "valuesContent", "has several documents in valuesContent, and the Helm 3 of RKE2 %s ignores every document after the first; "+
			"merge them into one", c.version)
	}
	for _, document := range documents {
		findLostZeros(r, document)
	}
	for _, problem := range report.Warnings() {
		r.out.Warnings = append(r.out.Warnings, fmt.Sprintf("add-on %s: %s", r.owner, problem))
	}
}

func findLostZeros(r reporter, v yamldoc.Value) {
	if numeral, ok := v.Numeral(); ok && numeral.LosesZero() && numeral.NamesVersion() {
		r.find("shape", "valuesContent/"+numeral.Path, "has %s in valuesContent, where Helm reads %s as the number %v; quote it", numeral.Path, numeral.Text, numeral.Number)
	}
	for _, inner := range v.Pairs() {
		findLostZeros(r, inner)
	}
	if v.IsList() {
		for _, item := range v.Items() {
			findLostZeros(r, item)
		}
	}
}
