package catalog

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Origin is a repository of the registry that an image is named after.
type Origin struct{ Registry, Repository string }

// Origin returns the image's repository.
func (i Image) Origin() Origin { return Origin{i.Registry, i.Repository} }

var notInPath = regexp.MustCompile(`[^a-z0-9.]+|\.\.+`)

// Paths gives each repository a unique path in one registry: prefix, which may be empty, and its original path. If
// several registries have the same path, all except Docker Hub's also get the registry's name in front. Like
// RegistriesYAML, it uses only Images, which may come from several bundles.
func (c *Catalog) Paths(prefix string) map[Origin]string {
	claims := map[string]map[string]bool{}
	for _, image := range c.Images {
		if claims[image.Repository] == nil {
			claims[image.Repository] = map[string]bool{}
		}
		claims[image.Repository][image.Registry] = true
	}
	paths, moved := map[Origin]string{}, map[string]bool{}
	for _, repository := range slices.Sorted(maps.Keys(claims)) {
		for _, registry := range slices.Sorted(maps.Keys(claims[repository])) {
			place := repository
			if len(claims[repository]) > 1 && registry != "docker.io" {
				for claims[place] != nil || moved[place] {
					place = strings.Trim(notInPath.ReplaceAllString(strings.ToLower(registry), "-"), "-.") + "/" + place
				}
				moved[place] = true
			}
			paths[Origin{registry, repository}] = path.Join(prefix, place)
		}
	}
	return paths
}

// RegistriesYAML returns the registries.yaml that makes nodes pull every image from the URL endpoint, under its Paths.
func (c *Catalog) RegistriesYAML(endpoint, prefix string) []byte {
	paths := c.Paths(prefix)
	irregular := map[string]bool{}
	for origin, place := range paths {
		if place != path.Join(prefix, origin.Repository) {
			irregular[origin.Registry] = true
		}
	}
	mirrors := map[string]rke2.Mirror{}
	for origin, place := range paths {
		mirror, known := mirrors[origin.Registry]
		if !known {
			mirror = rke2.Mirror{Endpoint: []string{endpoint}, Rewrite: map[string]string{}}
			mirrors[origin.Registry] = mirror
		}
		// RKE2 tries a mirror's rules in no order, so no two may match one repository.
		switch {
		case place == origin.Repository:
		case irregular[origin.Registry]:
			mirror.Rewrite["^"+regexp.QuoteMeta(origin.Repository)+"$"] = place
		default:
			mirror.Rewrite["^(.*)$"] = prefix + "/$1"
		}
	}
	return rke2.Registries{Mirrors: mirrors}.YAML()
}
