package secret

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// InSiteFile names each secret in a site file that has been built. It has one only if a waiver allowed that.
func InSiteFile(file *site.Site) ([]string, error) {
	found := newSearch(everything)
	settings := func(s search, config rke2.Config) {
		for _, key := range slices.Sorted(maps.Keys(config)) {
			s.under("config").under(strings.TrimSuffix(key, "+")).setting(key, config[key].Items)
		}
	}
	settings(found.under("rke2"), file.Config)
	for _, node := range file.Cluster.Nodes {
		settings(found.under("cluster/nodes").under(node.Name), node.Config)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Addons)) {
		if text := file.Addons[name].Values; text != nil {
			var values any
			if err := json.Unmarshal(text, &values); err != nil {
				return nil, fmt.Errorf("the site's values for %s: %w", name, err)
			}
			found.under("addons").under(name).value("", values)
		}
	}
	for _, f := range file.Files {
		if err := found.under("files").under(f.Path).file(f.Path, strings.NewReader(f.Text)); err != nil {
			return nil, err
		}
	}
	var names []string
	for _, h := range found.Hits {
		names = append(names, join("secret/site", h.Path))
	}
	return names, nil
}
