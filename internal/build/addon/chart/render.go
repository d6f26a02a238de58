package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Release describes an install of a chart, and the cluster that it is installed in.
type Release struct {
	Name, Namespace string
	Values          profile.Values
	// Set is applied after Values.
	Set []Setting
	// KubeVersion is the RKE2 release, such as v1.34.3+rke2r1. It also decides which version of Helm is imitated.
	KubeVersion string
	// APIVersions is all that the cluster serves, as group/version and group/version/Kind.
	APIVersions []string
	Lookup      []profile.Values // the objects that lookup finds
	Upgrade     bool
	Run         *Run // may be nil
}

// Rendered is what Helm would send to the cluster.
type Rendered struct {
	Files []File // sorted: crds/ of enabled charts, templates and hooks
	// Annotations are those of each enabled chart's Chart.yaml, by the chart's name or alias.
	Annotations map[string]map[string]string
}

// File is a rendered manifest. Path is what `helm template` prints as its source.
type File struct{ Path, Content string }

// Render renders the chart with no network.
func (c *Chart) Render(r Release) (Rendered, error) {
	if err := r.Run.Err(); err != nil {
		return Rendered{}, err
	}
	out, err := c.render(r, nil)
	if err != nil {
		return Rendered{}, r.Run.note(failure.Input.Errorf("%s: %w", c, err))
	}
	return out, nil
}

// render uses funcs, which may be nil, in place of the template functions of the same names.
func (c *Chart) render(r Release, funcs template.FuncMap) (Rendered, error) {
	loaded, values, err := c.configure(r)
	if err != nil {
		return Rendered{}, err
	}
	scope, err := r.scope(loaded, values)
	if err != nil {
		return Rendered{}, err
	}
	texts, err := r.execute(loaded, scope, r.withHelmsFuncs(funcs))
	if err != nil {
		return Rendered{}, err
	}
	out := Rendered{Files: manifests(loaded, texts), Annotations: map[string]map[string]string{}}
	for _, each := range withSubcharts(loaded) {
		// Two subcharts may share a name, at different versions.
		for _, name := range []string{each.Name(), each.ChartFullPath()} {
			if len(each.Metadata.Annotations) > 0 && out.Annotations[name] == nil {
				out.Annotations[name] = each.Metadata.Annotations
				break
			}
		}
	}
	return out, nil
}

// manifests returns the chart's CRDs, and those of the templates' texts that Helm sends to the cluster.
func manifests(loaded *helm.Chart, texts map[string]string) []File {
	files := crds(loaded)
	for name, text := range texts {
		if !strings.HasSuffix(name, "NOTES.txt") && strings.TrimSpace(text) != "" {
			files = append(files, File{name, text})
		}
	}
	sortFiles(files)
	return files
}

// CRDs returns the files in crds/ of the charts that the release's values enable.
func (c *Chart) CRDs(r Release) ([]File, error) {
	loaded, _, err := c.configure(r)
	if err != nil {
		return nil, failure.Input.Errorf("%s: %w", c, err)
	}
	return crds(loaded), nil
}

// configure returns the chart with only its enabled subcharts, and the values as Helm reads them from its arguments.
func (c *Chart) configure(r Release) (*helm.Chart, map[string]any, error) {
	loaded, err := c.files.load()
	if err != nil {
		return nil, nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, nil, fmt.Errorf("a library chart cannot be installed; name a chart that depends on it")
	}
	if err := r.rereadDefaults(loaded); err != nil {
		return nil, nil, err
	}
	values, err := r.values()
	if err != nil {
		return nil, nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, nil, fmt.Errorf("the values do not fit its subcharts; correct them: %w", err)
	}
	return loaded, values, nil
}

// scope validates the release against the chart, and returns the root object of the templates.
func (r Release) scope(loaded *helm.Chart, values map[string]any) (common.Values, error) {
	if needs := loaded.Metadata.KubeVersion; needs != "" && !chartutil.IsCompatibleRange(needs, r.KubeVersion) {
		return nil, fmt.Errorf("needs Kubernetes %s, but the cluster runs %s; choose another version of the chart or of RKE2", needs, r.KubeVersion)
	}
	options := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, Revision: 1, IsInstall: !r.Upgrade, IsUpgrade: r.Upgrade}
	if r.Upgrade {
		options.Revision = 2
	}
	// Helm's own schema validation would download remote references, so checkSchemas replaces it.
	const skipSchema = true
	scope, err := util.ToRenderValuesWithSchemaValidation(loaded, values, options, nil, skipSchema)
	if err != nil {
		return nil, fmt.Errorf("the values do not fit the chart; correct them: %w", err)
	}
	if scope["Capabilities"], err = r.capabilities(); err != nil {
		return nil, err
	}
	effective := coalescer{r.helm()}.chart(loaded, values)
	scope["Values"] = common.Values(effective)
	if found := valuePlaceholders("", effective); found != nil {
		return nil, fmt.Errorf("a build service's placeholders are left: %s; set these values, or use the published chart", strings.Join(found, ", "))
	}
	return scope, checkSchemas(loaded, effective)
}

func withSubcharts(c *helm.Chart) []*helm.Chart {
	all := []*helm.Chart{c}
	for _, sub := range c.Dependencies() {
		all = append(all, withSubcharts(sub)...)
	}
	return all
}

func crds(loaded *helm.Chart) []File {
	var found []File
	for _, crd := range loaded.CRDObjects() {
		if len(bytes.TrimSpace(crd.File.Data)) > 0 {
			found = append(found, File{path.Clean(crd.Filename), string(crd.File.Data)})
		}
	}
	sortFiles(found)
	return found
}

func sortFiles(list []File) {
	slices.SortStableFunc(list, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
}
