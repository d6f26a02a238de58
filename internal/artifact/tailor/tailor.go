// Package tailor works out what a bundle becomes at one site and on one node. The build and the nodes both use it, so
// that what was checked is what is installed.
package tailor

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Config returns a bundle's config with the inventory and the settings of a site, or the reasons why the two do not go
// together. s is nil for a node that has no site. The entries stay the bundle's own.
func Config(c bundle.Config, s *site.File) (bundle.Config, error) {
	switch {
	case s == nil && c.Sites == nil:
		return c, nil
	case s == nil:
		return c, failure.Input.Errorf("the profile %s has sites, and this node has no site file; pass --site with one from the build's sites directory", c.Name)
	}
	if err := s.Suits(c); err != nil {
		return c, err
	}
	labels := overlay(c.Cluster.Labels, s.Cluster.Labels, s.UnsetLabels)
	c.Cluster = s.Cluster
	c.Cluster.Labels = labels
	server := rke2.Config(overlay(c.RKE2.Config[rke2.Server], s.Config, s.UnsetConfig))
	c.RKE2.Config = map[rke2.Role]rke2.Config{rke2.Server: server, rke2.Agent: server.ForAgent()}
	c.RKE2.Role = cmp.Or(s.Role, c.RKE2.Role)
	return c, nil
}

func overlay[V any](base, over map[string]V, unset []string) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	for _, key := range unset {
		delete(merged, key)
	}
	return merged
}

// Reader returns the verified content of one of the bundle's files.
type Reader func(bundle.Entry) ([]byte, error)

// Files returns the files that a node has in place of the bundle's at the same paths, or beside them. c is what Config
// returned for s. It reads only the entries whose paths it returns.
func Files(c bundle.Config, s *site.File, id inventory.Identity, read Reader) ([]hostunits.File, error) {
	files, err := filledIn(c, s, id, read)
	if err != nil || s == nil {
		return files, err
	}
	for _, file := range s.Files {
		if file.Role == "" || file.Role == id.Role {
			name := secretspec.OwnPath(c.Secrets, id.Role, file.Path)
			files = append(files, withContent(layout.NewFile(name, 0o600, store.Blob{}), []byte(file.Text)))
		}
	}
	values := valuesByPath(c, s)
	for _, entry := range c.Entries {
		if !entry.For(id.Role) || values[entry.Path] == nil {
			continue
		}
		content, err := read(entry)
		if err == nil {
			content, err = withValues(content, values[entry.Path])
		}
		if err != nil {
			return nil, fmt.Errorf("site %s: %s: %w", s.Name, entry.Path, err)
		}
		files = append(files, withContent(entry.Entry, content))
	}
	return files, nil
}

func withContent(entry layout.Entry, content []byte) hostunits.File {
	blob := store.BlobOf(content)
	entry.Digest, entry.Size = blob.Digest, blob.Size
	return hostunits.File{Entry: entry, Content: content}
}
