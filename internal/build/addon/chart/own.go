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

// Defaults returns the values that the chart and its subcharts have of themselves. given
// decides which subcharts are on. It is nil if the chart cannot be set up, which Render reports.
func (c *Chart) Defaults(given profile.Values) profile.Values {
	loaded, _, err := c.configure(given)
	if err != nil {
		return nil
	}
	defaults, err := util.CoalesceValues(loaded, nil)
	if err != nil {
		return nil
	}
	return defaults
}

// OwnFiles returns the chart's files by path, less those of the subcharts that came from a repository.
// In a folder, only a packed subchart counts as such, since an unpacked one is there to be edited.
func (c *Chart) OwnFiles() map[string][]byte {
	own := maps.Clone(c.files)
	for name := range c.files {
		folder := chartFolder.FindString(name)
		if folder == "" || name != folder+"Chart.yaml" || c.archive == nil && !strings.HasSuffix(folder, "_tgz/") {
			continue
		}
		parent := chartFolder.FindString(strings.TrimSuffix(folder, "/"))
		subchart := c.files.metadata(name).Name
		declared := slices.Concat(c.files.metadata(parent+"Chart.yaml").Dependencies, c.files.metadata(parent+"requirements.yaml").Dependencies)
		isPublished := slices.ContainsFunc(declared, func(d *helm.Dependency) bool {
			return d != nil && d.Name == subchart && d.Repository != "" && !strings.HasPrefix(d.Repository, "file://")
		})
		if isPublished {
			maps.DeleteFunc(own, func(other string, _ []byte) bool { return strings.HasPrefix(other, folder) })
		}
	}
	return own
}

// metadata is empty for a file that is missing. Helm has already refused one that is not valid.
func (f files) metadata(name string) helm.Metadata {
	var metadata helm.Metadata
	_ = yaml.Unmarshal(f[name], &metadata)
	return metadata
}
