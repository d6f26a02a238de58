package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/filetemplate"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// Template is an entry of files that is a template.
type Template struct {
	// Source is the template's own text.
	Source []byte

	parsed  *filetemplate.Template
	profile *profile.Profile
	file    profile.File
}

// ReadTemplate reads and parses a file's template.
func ReadTemplate(prof *profile.Profile, file profile.File) (t *Template, err error) {
	t = &Template{Source: []byte(file.Content), profile: prof, file: file}
	if file.From != nil {
		if t.Source, err = textfile.ReadFile(file.From.Host, filetemplate.MaxSize); err != nil {
			return nil, err
		}
	}
	t.parsed, err = filetemplate.Parse(file.Path, t.Source)
	return t, err
}

// ForNodes reports whether the bundle holds the source, which each node fills in.
func (t *Template) ForNodes() bool {
	return t.parsed.UsesNode() || (t.profile.HasSites() || t.profile.Site != "") && t.parsed.UsesSite()
}

// Render returns what the bundle holds for a template: its output, or its source if nodes fill it in.
func Render(prof *profile.Profile, version rke2.Version, arch rke2.Arch, file profile.File) ([]byte, error) {
	t, err := ReadTemplate(prof, file)
	if err != nil {
		return nil, err
	}
	return t.delivered(version, arch)
}

func (t *Template) delivered(version rke2.Version, arch rke2.Arch) ([]byte, error) {
	if t.ForNodes() {
		return t.Source, nil
	}
	return t.parsed.Render(t.cluster(version, arch).Facts())
}

func (t *Template) cluster(version rke2.Version, arch rke2.Arch) filetemplate.Cluster {
	prof := t.profile
	return filetemplate.Cluster{Name: prof.Name, Site: prof.Site, Arch: arch, Version: version, Config: prof.ServerConfig(version), Inventory: prof.Cluster}
}

// Each calls visit with each text that the template gives, and stops at the first error. node describes the node that
// gets the text, and is "" if all do. A template that depends on the site has no text until a site is laid over the profile.
func (t *Template) Each(version rke2.Version, arch rke2.Arch, visit func(node string, text []byte) error) error {
	cluster := t.cluster(version, arch)
	switch {
	case t.ForNodes() && t.profile.HasSites():
		return nil
	case t.parsed.UsesNode():
		return t.eachNode(cluster, visit)
	}
	text, err := t.parsed.Render(cluster.Facts())
	if err != nil {
		return err
	}
	return visit("", text)
}

// eachNode fills in the template for each listed node that gets the file, and then for an unlisted one of each role.
func (t *Template) eachNode(cluster filetemplate.Cluster, visit func(node string, text []byte) error) error {
	facts, filled := cluster.Facts(), false
	configs := map[rke2.Role]rke2.Config{rke2.Server: cluster.Config, rke2.Agent: cluster.Config.ForAgent()}
	var manifest []byte
	for id := range cluster.Inventory.Identities() {
		if t.file.Role != "" && t.file.Role != id.Role {
			continue
		}
		text, err := t.parsed.Render(facts.On(id, configs[id.Role]))
		// An unlisted machine may never exist, and one that cannot fill in a template is refused before it changes.
		excused := filled || errors.Is(err, filetemplate.ErrUnknown) && len(cluster.Inventory.Nodes) > 0
		if err != nil && !id.Listed && excused && !errors.As(err, new(filetemplate.MisspeltError)) {
			continue
		}
		if err == nil && id.Listed && id.Role == rke2.Server && strings.HasPrefix(t.file.Path, layout.ManifestsDir+"/") {
			if manifest != nil && !slices.Equal(manifest, text) {
				err = errors.New("it differs between servers, which would each replace the objects of the others; use .Nodes in place of .Node")
			}
			manifest = append([]byte{}, text...)
		}
		if err == nil {
			err = visit(describe(id), text)
		}
		if err != nil {
			return fmt.Errorf("on %s: %w", describe(id), err)
		}
		filled = filled || id.Listed
	}
	return nil
}

func describe(id inventory.Identity) string {
	if id.Listed {
		return "the node " + id.Name
	}
	return "any " + string(id.Role) + " that cluster.nodes does not list"
}
