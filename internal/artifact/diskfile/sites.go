package diskfile

import (
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// joinKeys are the settings that decide whether a node joins, and needs a token to do so.
var joinKeys = []string{"server", "server+", "token", "token-file", "token-file+"}

// outline returns the part of a bundle's config that a site file and secrets are checked against, or nil if the bundle
// takes neither. Of RKE2's settings it keeps only joinKeys, and not the token's value, since a profile may waive secrets.
func outline(c bundle.Config) *bundle.Config {
	if c.Sites == nil && len(c.Secrets) == 0 {
		return nil
	}
	o := &bundle.Config{Name: c.Name, Arch: c.Arch, Sites: c.Sites, Secrets: c.Secrets, RKE2: c.RKE2}
	o.RKE2.Config = nil
	if c.Sites == nil {
		return o
	}
	for _, image := range c.Images {
		o.Images = append(o.Images, bundle.Image{Ref: image.Ref, Source: image.Source})
	}
	settings := rke2.Config{}
	for _, key := range joinKeys {
		if value, set := c.RKE2.Config[rke2.Server][key]; set {
			settings[key] = value
		}
	}
	if settings.Last("token") != "" {
		settings["token"] = rke2.Scalar("set")
	}
	o.RKE2.Config = map[rke2.Role]rke2.Config{rke2.Server: settings}
	return o
}

// NeedsSite reports whether the disk becomes a node only together with a site file.
func (c Contents) NeedsSite() bool { return c.Bundle != nil && c.Bundle.Sites != nil }

// AtSite returns the contents with the nodes of a site, or the reasons why the disk cannot take it. Bundle must be set.
func (c Contents) AtSite(file *site.File) (Contents, error) {
	config, err := tailor.Config(*c.Bundle, file)
	if err != nil {
		return Contents{}, err
	}
	err = c.describeNodes(config)
	return c, err
}

// ESPFiles returns the files by which flash reads a disk or an installer, and gives it a site and secrets.
func (c Contents) ESPFiles() (map[string][]byte, error) {
	data, err := c.Encode()
	files := map[string][]byte{ContentsFile: data}
	if c.Bundle != nil {
		files[bootspec.SuppliesFile] = make([]byte, SuppliesSize)
	}
	return files, err
}
