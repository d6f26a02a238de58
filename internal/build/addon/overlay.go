package addon

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// resource is an object of an install, with where it came from.
type resource struct {
	Placed
	// owner is the add-on, or SourceRKE2 for the network section.
	owner string
	// templated is set if a chart creates it, and secret if that chart had values from a Secret.
	templated, secret bool
	// packaged is set for the HelmChart of one of RKE2's own charts.
	packaged bool
}

func (r resource) helmName() helmName { return helmName{r.In, r.Name()} }

// sources holds the objects from which the Helm controller takes the values of charts.
type sources struct {
	version rke2.Version
	// injected is what RKE2 writes into the HelmCharts of its manifests directory.
	injected map[string]string
	// configs has more than one item for a chart only by mistake. The last is used.
	configs map[helmName][]resource
	secrets map[helmName]resource
	// supplied lists the secrets that the profile declares.
	supplied []profile.Secret
}

// sourcesOf finds the HelmChartConfigs and Secrets among resources and in the network section.
func sourcesOf(prof *profile.Profile, version rke2.Version, resources []resource) sources {
	s := sources{version, version.InjectedValues(prof.ServerConfig(version)), map[helmName][]resource{}, map[helmName]resource{}, prof.Secrets}
	for _, r := range slices.Concat(networkConfig(prof), resources) {
		switch {
		case discover.IsTestHook(r.Object):
		case isChartConfig(r.Object):
			s.configs[r.helmName()] = append(s.configs[r.helmName()], r)
		case r.Group() == "" && r.Kind() == "Secret":
			s.secrets[r.helmName()] = r
		}
	}
	return s
}

// networkConfig returns the HelmChartConfig of the network section, if that has values. Files reports its errors.
func networkConfig(prof *profile.Profile) []resource {
	name, data, _ := manifest.NetworkConfig(prof.Network)
	objects, _ := kube.Parse(name, data)
	if len(objects) == 0 || objects[0].Text("spec", "valuesContent") == "" {
		return nil
	}
	return []resource{{Placed: Placed{objects[0], manifest.SystemNamespace}, owner: SourceRKE2}}
}

func (s sources) config(name helmName) (config resource, found bool) {
	all := s.configs[name]
	if len(all) == 0 {
		return resource{}, false
	}
	return all[len(all)-1], true
}

// given is what the Helm controller passes to Helm for one chart.
type given struct {
	values profile.Values
	set    []chart.Setting
	// public and publicSet leave out what came from a Secret, and secret says whether anything did.
	public    profile.Values
	publicSet []chart.Setting
	secret    bool
	// incomplete is set if some values are unknown: they cannot be read, or are in a Secret that no add-on creates.
	// valuesCheck reports both.
	incomplete bool
	// late is set if the HelmChartConfig comes from a chart, so that this chart is probably installed without it first.
	late bool
	// mayMiss is set if another add-on's chart creates an optional Secret. If that comes too late, it is never read.
	mayMiss bool
}

func (g *given) add(values profile.Values, secret bool) {
	g.values, g.secret = kube.MergeValues(g.values, values), g.secret || secret
	if !secret {
		g.public = kube.MergeValues(g.public, values)
	}
}

// forAddon returns the values of a chart add-on, whose HelmChart bundler writes.
func (s sources) forAddon(a profile.Addon) (g given) {
	g.add(a.Chart.Values, false)
	for _, secret := range s.declared(helmName{secretspec.ValuesNamespace, secretspec.ValuesSecret(a.Name)}) {
		g.add(secret.Example, false)
	}
	s.addConfig(&g, helmName{manifest.SystemNamespace, a.Name})
	return g
}

// forHelmChart returns the values of a HelmChart resource. In rising precedence they are its valuesContent, values and
// valuesSecrets, the same three of its HelmChartConfig, and its set.
func (s sources) forHelmChart(helmChart resource) (g given) {
	spec, err := s.addFields(&g, helmChart)
	if err != nil {
		return given{incomplete: true, secret: helmChart.secret}
	}
	annotation := helmChart.Text("metadata", "annotations", rke2.InjectAnnotation)
	if helmChart.packaged || !helmChart.templated && s.version.Injects(annotation) {
		spec.inject(s.injected)
	}
	g.set = spec.arguments(helmChart.Placed)
	if !helmChart.secret {
		g.publicSet = g.set
	}
	s.addConfig(&g, helmChart.helmName())
	if config, _ := s.config(helmChart.helmName()); helmChart.templated && config.owner == helmChart.owner {
		// The two arrive together.
		g.late = false
	}
	return g
}

func (s sources) addConfig(g *given, name helmName) {
	if config, found := s.config(name); found {
		_, err := s.addFields(g, config)
		g.late, g.incomplete = config.templated, g.incomplete || err != nil
	}
}

// addFields adds the values of one HelmChart or HelmChartConfig, from the fields that the release knows.
func (s sources) addFields(g *given, r resource) (helmSpec, error) {
	spec, err := readSpec(r.Object)
	if err != nil {
		return spec, err
	}
	values, err := chart.ReadValues([]byte(spec.content), s.version.Helm())
	if err != nil {
		return spec, unreadableContent(r)
	}
	g.add(values, r.secret)
	if s.version.ReadsStructuredValues() {
		g.add(spec.values, r.secret)
	}
	for _, key := range s.secretKeys(r, spec) {
		if key.supplied != nil {
			g.add(key.supplied.Example, false)
			g.incomplete = g.incomplete || key.supplied.Example == nil
			continue
		}
		if !key.found {
			g.incomplete = g.incomplete || !key.optional
			continue
		}
		values, err := chart.ReadValues(key.content, s.version.Helm())
		if err != nil {
			return spec, fmt.Errorf("%s: Helm cannot read %s as values; make it a YAML map, in base64 if it is under data", r, key)
		}
		g.add(values, true)
		secret := s.secrets[helmName{r.In, key.secret}]
		g.mayMiss = g.mayMiss || key.optional && secret.templated && secret.owner != r.owner
	}
	return spec, nil
}

// secretKey is one key that valuesSecrets names.
type secretKey struct {
	secret, key     string
	optional, found bool
	content         []byte
	// supplied is set if the profile declares the key as a secret.
	supplied *profile.Secret
}

func (k secretKey) String() string { return fmt.Sprintf("the key %.80q of Secret/%s", k.key, k.secret) }

// secretKeys returns the keys that the Helm controller mounts for r, in its order.
func (s sources) secretKeys(r resource, spec helmSpec) (keys []secretKey) {
	for _, ref := range spec.secrets {
		// The controller skips the name of the Secret in which it keeps valuesContent.
		if !s.version.ReadsValuesSecrets() || ref.Name == "chart-values-"+r.Name() {
			continue
		}
		for _, key := range ref.Keys {
			content, found := s.secrets[helmName{r.In, ref.Name}].Entry(key)
			entry, declared := secretKey{ref.Name, key, ref.Optional, found, []byte(content), nil}, s.declared(helmName{r.In, ref.Name})
			if i := slices.IndexFunc(declared, func(secret profile.Secret) bool { return secret.Entry().Key == key }); i >= 0 {
				entry.supplied = &declared[i]
			}
			keys = append(keys, entry)
		}
	}
	return keys
}
