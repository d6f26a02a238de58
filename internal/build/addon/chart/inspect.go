package chart

import (
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/spec/profile"
)

// Defaults returns the default values of the chart and the subcharts that given enables, or nil if Render would fail.
func (c *Chart) Defaults(given profile.Values) profile.Values {
	loaded, _, err := c.configure(Release{Values: given})
	if err != nil {
		return nil
	}
	defaults, err := util.CoalesceValues(loaded, nil)
	if err != nil {
		return nil
	}
	return defaults
}

// OwnFiles returns the chart's files by path, except those of subcharts that came from a repository. In a chart
// directory, only packed subcharts are excluded, because the user may have edited an unpacked one.
func (c *Chart) OwnFiles() map[string][]byte {
	own := maps.Clone(c.files)
	for name := range c.files {
		directory := chartDir.FindString(name)
		if directory == "" || name != directory+"Chart.yaml" || c.archive == nil && !strings.HasSuffix(directory, "_tgz/") {
			continue
		}
		parent := chartDir.FindString(strings.TrimSuffix(directory, "/"))
		subchart := c.files.metadata(name).Name
		declared := slices.Concat(c.files.metadata(parent+"Chart.yaml").Dependencies, c.files.metadata(parent+"requirements.yaml").Dependencies)
		isPublished := slices.ContainsFunc(declared, func(d *helm.Dependency) bool {
			return d != nil && d.Name == subchart && d.Repository != "" && !strings.HasPrefix(d.Repository, "file://")
		})
		if isPublished {
			maps.DeleteFunc(own, func(other string, _ []byte) bool { return strings.HasPrefix(other, directory) })
		}
	}
	return own
}

// metadata parses a Chart.yaml, and is empty for a missing one. Helm has already rejected any that is invalid.
func (f files) metadata(name string) helm.Metadata {
	var metadata helm.Metadata
	_ = yaml.Unmarshal(f[name], &metadata)
	return metadata
}
