package addon

import (
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// packagedChart is one of RKE2's own charts. files is the charts directory of the runtime image.
type packagedChart struct {
	prof    *profile.Profile
	version rke2.Version
	files   map[string][]byte
	name    string
	run     *chart.Run
}

// images renders the chart, after its -crd chart if it has one, and returns its images.
func (c packagedChart) images(s sources) ([]discover.Found, error) {
	apis, _ := tunedAPIs(c.prof, s, nil)
	var objects []kube.Object
	for _, file := range []string{c.name + "-crd.yaml", c.name + ".yaml"} {
		helmCharts, err := kube.Parse(file, c.files[file])
		if err != nil {
			return nil, err
		}
		if len(helmCharts) == 0 {
			continue
		}
		helmChart := resource{Placed: place(helmCharts, manifest.SystemNamespace)[0], owner: SourceRKE2, packaged: true}
		r, err := inlineRenderer(c.run, nil, helmChart.Placed, c.version)
		if err != nil {
			return nil, err
		}
		r.configure(s.forHelmChart(helmChart))
		r.render(apis.With(objects))
		if err := r.failure(); err != nil {
			return nil, err
		}
		objects = append(objects, r.objects...)
	}
	result, err := discover.Objects(objects)
	return result.Found, err
}

// tunedImages returns the images that the cluster runs. RKE2 gives each image that it imports a second name in the
// cluster's default registry, so an image there is returned under the name that it has without that registry, if the
// chart has such a name for it. The images of Rancher Prime have none.
func (c packagedChart) tunedImages(s sources) ([]discover.Found, error) {
	registry := c.version.DefaultRegistry(c.prof.ServerConfig(c.version))
	used, err := c.images(s)
	if err != nil || registry == "" {
		return used, err
	}
	public, err := c.images(s.withPublicNames())
	for i, found := range used {
		renamed := func(other discover.Found) bool {
			_, path, _ := strings.Cut(other.Ref, "/")
			return found.Ref == registry+"/"+path
		}
		if j := slices.IndexFunc(public, renamed); j >= 0 {
			used[i].Ref = public[j].Ref
		}
	}
	return used, err
}

// unconfigured returns s without any HelmChartConfig.
func (s sources) unconfigured() sources {
	s.configs = nil
	return s
}

// withPublicNames returns s as if rke2.config set neither prime nor system-default-registry.
func (s sources) withPublicNames() sources {
	s.injected = maps.Clone(s.injected)
	maps.DeleteFunc(s.injected, func(key, _ string) bool { return strings.HasSuffix(key, ".systemDefaultRegistry") })
	if _, known := s.injected["global.prime.enabled"]; known {
		s.injected["global.prime.enabled"] = "false"
	}
	return s
}
