package addon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Tuning is what makes one of RKE2's own charts differ from its defaults: the user's values, or the prime setting.
type Tuning struct {
	Source, Where string
	// config is the chart's HelmChartConfig, and is nil if it has none.
	config *resource
	sources
}

// Tunings returns the tunings from network.values, the add-ons' HelmChartConfigs and rke2.config, by RKE2 chart name.
func Tunings(prof *profile.Profile, version rke2.Version, addons []Rendered) (map[string]Tuning, error) {
	if _, err := manifest.NetworkValues(prof.Network); err != nil {
		return nil, err
	}
	var resources []resource
	for _, a := range addons {
		resources = append(resources, a.installed...)
	}
	s, server := sourcesOf(prof, version, resources), prof.ServerConfig(version)
	tunings := map[string]Tuning{}
	for _, name := range version.PackagedCharts(server) {
		switch config, found := s.config(helmName{manifest.SystemNamespace, name}); {
		case found && config.owner == SourceRKE2:
			tunings[name] = Tuning{SourceRKE2, "network.values", &config, s}
		case found:
			tunings[name] = Tuning{config.owner, config.String(), &config, s}
		case version.IsPrime(server):
			tunings[name] = Tuning{SourceRKE2, "rke2.config.prime", nil, s}
		}
	}
	return tunings, nil
}

// TuningKey is the same for two sites at which RKE2's own charts use the same images. It leaves out the networks and
// the domain that RKE2 passes to the charts, which differ at many sites and name no image.
func TuningKey(prof *profile.Profile, version rke2.Version, tunings map[string]Tuning) string {
	server := prof.ServerConfig(version)
	values := map[string][]any{}
	for name, tuning := range tunings {
		values[name] = []any{tuning.Source, tuning.Where, tuning.given().values}
	}
	calico := checkCalicoImages(prof, tunings[rke2.Calico.Chart()])
	// These values came from YAML that Helm has read, so JSON can hold them.
	text, _ := json.Marshal([]any{version.PackagedCharts(server), version.DefaultRegistry(server), calico, values})
	return string(store.BlobOf(text).Digest)
}

// given returns only the user's values.
func (t Tuning) given() (g given) {
	if t.config != nil {
		t.addConfig(&g, t.config.helmName())
	}
	return g
}

// Packaged holds the images that RKE2's own charts use.
type Packaged struct {
	// Stock lists the images that they also use by default, which the release must therefore contain.
	Stock []Use
	// Tuned are the images that they use because of the user's values.
	Tuned    []Use
	Findings []profile.Finding
	Warnings []string
}

// RenderPackaged renders RKE2's own charts from files, the charts directory of the runtime image. For a chart that is
// not in files, it only searches the user's values for images.
func RenderPackaged(ctx context.Context, prof *profile.Profile, version rke2.Version, files map[string][]byte, tunings map[string]Tuning) (Packaged, error) {
	var out Packaged
	out.Findings = checkCalicoImages(prof, tunings[rke2.Calico.Chart()])
	for _, name := range version.PackagedCharts(prof.ServerConfig(version)) {
		tuning := tunings[name]
		if files[name+".yaml"] == nil {
			// The values in a Secret are searched as part of its add-on, where their keys are kept out of messages.
			out.Tuned = append(out.Tuned, uses(tuning.Source, tuning.Where, discover.Values(tuning.given().public))...)
		} else if err := out.add(packagedChart{prof, version, files, name, chart.NewRun(ctx)}, tuning); err != nil {
			return out, failure.Input.Errorf("%s: RKE2's chart %s does not render with %s: %w", prof.Path, name, tuning.Where, err)
		}
	}
	return out, nil
}

func (p *Packaged) add(c packagedChart, tuning Tuning) error {
	// Some charts, such as vSphere's, fail to render without the user's values.
	stock, err := c.images(sourcesOf(c.prof, c.version, nil).unconfigured().withPublicNames())
	used := stock
	if tuning.Source != "" {
		used, err = c.tunedImages(tuning.sources)
	}
	if err := c.run.Err(); err != nil {
		return err
	}
	switch cause, _, _ := strings.Cut(fmt.Sprint(err), "\n"); {
	case err == nil:
	case tuning.config == nil:
		p.Warnings = append(p.Warnings, fmt.Sprintf("the images of RKE2's own chart %s were not checked; it may need a HelmChartConfig: %s", c.name, cause))
	case tuning.given().incomplete:
		p.Warnings = append(p.Warnings, fmt.Sprintf("the images of RKE2's own chart %s were not checked, since it does not render without the site's Secret", c.name))
	default:
		return err
	}
	for _, found := range used {
		if !slices.ContainsFunc(stock, func(other discover.Found) bool { return other.Ref == found.Ref }) {
			p.Tuned = append(p.Tuned, uses(tuning.Source, tuning.Where+" for", []discover.Found{found})...)
		} else if !found.Guessed {
			p.Stock = append(p.Stock, uses(SourceRKE2, c.name, []discover.Found{found})...)
		}
	}
	return nil
}

// checkCalicoImages reports values that make Calico's operator rename its images at run time, where rendering cannot
// see it. A profile passes if it mirrors that registry, or includes Typha, as a sign that it lists those images.
func checkCalicoImages(prof *profile.Profile, tuning Tuning) []profile.Finding {
	values := kube.Object{Fields: tuning.given().values}
	host, _, _ := strings.Cut(values.Text("installation", "registry"), "/")
	path := values.Text("installation", "imagePath") + values.Text("installation", "imagePrefix")
	named := slices.Concat(prof.Images.Include, prof.Images.Listed())
	included := slices.ContainsFunc(named, func(ref string) bool { return strings.Contains(ref, "typha") })
	if host+path == "" || included || prof.RKE2.Registries.Serves(cmp.Or(host, "docker.io")) {
		return nil
	}
	return []profile.Finding{{
		Name: "operator-images/" + rke2.Calico.Chart(),
		Message: tuning.Where + " sets installation.registry, imagePath or imagePrefix, from which Calico's operator makes names of images " +
			"that the bundle lacks; list each in images.include or images.lists, or mirror their registry in rke2.registries",
	}}
}
