package sites

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// contentOf returns a site file's content, but for its revision and its images.
func (s *Survey) contentOf(each *profile.Site, tailored *addon.Site) (site.Site, error) {
	merged := each.Profile
	content := site.Site{
		Profile: merged.Name, Name: each.Name, Sections: map[bundle.Section]store.Digest{},
		Cluster: merged.Cluster, UnsetLabels: each.UnsetLabels, Config: each.Config, UnsetConfig: each.UnsetConfig,
		Addons: map[string]site.Addon{},
	}
	content.Cluster.Labels = each.Labels
	if each.SetsRole {
		content.Role = merged.RKE2.Role
	}
	for name, values := range tailored.Values {
		data, err := json.Marshal(values)
		if err != nil {
			return content, fmt.Errorf("the values of %s: %w", name, err)
		}
		content.Addons[name] = site.Addon{Values: data}
	}
	for name, chart := range s.Bundle.Charts {
		if own := content.Addons[name]; chart.NeedsValues {
			// The site has rendered, so it works without whatever it does not give.
			own.WithoutValues, own.Without = own.Values == nil, own.Lacks(chart)
			content.Addons[name] = own
		}
	}
	s.dependOn(&content, bundle.ClusterSection)
	if each.SetsRegistries {
		s.dependOn(&content, bundle.RegistriesSection)
		for _, file := range compose.Registries(merged) {
			// A site file cannot remove one of the bundle's files, so it empties it.
			if file.Text != "" || len(s.in.Profile.RKE2.Registries.YAML()) > 0 {
				content.Files = append(content.Files, site.NodeFile(file))
			}
		}
	}
	return content, s.addNetwork(&content, each)
}

func (s *Survey) dependOn(content *site.Site, section bundle.Section) {
	content.Sections[section] = s.Bundle.Sections[section]
}

// addNetwork gives the site its own configuration of the network provider, if it has a say in that.
func (s *Survey) addNetwork(content *site.Site, each *profile.Site) error {
	if !each.TunesNetwork {
		return nil
	}
	own, err := addon.NetworkFile(each.Profile, s.version, s.in.Addons)
	if err != nil {
		return err
	}
	shared, err := addon.NetworkFile(s.in.Profile, s.version, s.in.Addons)
	if err != nil {
		return err
	}
	s.dependOn(content, bundle.NetworkSection)
	if own == nil && shared != nil {
		// A site file cannot remove one of the bundle's files.
		own = &addon.File{Name: shared.Name, Parts: [][]byte{[]byte("# This site keeps the network provider's defaults.\n")}}
	}
	if own != nil {
		text := string(slices.Concat(own.Parts...))
		content.Files = append(content.Files, site.NodeFile{Path: layout.ManifestsDir + "/" + own.Name, Role: rke2.Server, Text: text})
	}
	return nil
}
