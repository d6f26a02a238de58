package tailor

import (
	"cmp"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/filetemplate"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// filledIn returns what the bundle's templates give on one node.
func filledIn(c bundle.Config, s *site.File, id inventory.Identity, read Reader) (files []hostunits.File, err error) {
	cluster := filetemplate.Cluster{Name: c.Name, Arch: c.Arch, Version: c.RKE2.Version, Config: c.RKE2.Config[rke2.Server], Inventory: c.Cluster}
	if s != nil {
		cluster.Site = s.Name
	}
	facts := cluster.Facts().On(id, c.RKE2.Config[id.Role])
	for _, entry := range c.Entries {
		if !entry.Template || !entry.For(id.Role) {
			continue
		}
		source, err := read(entry)
		if err != nil {
			return nil, err
		}
		text, err := fillIn(entry.Path, source, facts)
		if err != nil {
			return nil, failure.Input.Errorf("%s cannot be filled in for %s: %w", entry.Path, describe(id), err)
		}
		files = append(files, withContent(entry.Entry, text))
	}
	return files, nil
}

func fillIn(name string, source []byte, facts filetemplate.Facts) ([]byte, error) {
	template, err := filetemplate.Parse(name, source)
	if err != nil {
		return nil, err
	}
	return template.Render(facts)
}

func describe(id inventory.Identity) string {
	if id.Listed {
		return "the node " + id.Name
	}
	return cmp.Or(id.Name, id.Hostname, "this machine") + ", which cluster.nodes does not list"
}
