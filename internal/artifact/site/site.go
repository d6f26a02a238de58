// Package site writes and reads a site file: the small signed file that holds what differs at one site.
//
// A site file is tied to a profile's name, and outlives any one bundle. So it holds the site's own settings and values,
// which a node lays over whichever bundle it has, and enough to tell when it no longer suits that bundle.
package site

import (
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Site is the signed content of a site file.
type Site struct {
	Profile string `json:"profile"`
	Name    string `json:"name"`
	// Revision rises each time that the rest changes.
	Revision int `json:"revision"`

	// Sections has the profile's digest for each section that the build merged into this file.
	Sections map[bundle.Section]store.Digest `json:"sections"`
	// Cluster has all the nodes and their join address, but only the site's own labels.
	Cluster     inventory.Inventory `json:"cluster,omitzero"`
	UnsetLabels []string            `json:"unsetLabels,omitempty"`
	// Role, if set, replaces the profile's role for a node that is not listed.
	Role rke2.Role `json:"role,omitempty"`
	// Config and UnsetConfig change the settings of a server, from which an agent's follow.
	Config      rke2.Config `json:"config,omitempty"`
	UnsetConfig []string    `json:"unsetConfig,omitempty"`
	// Addons is by name.
	Addons map[string]Addon `json:"addons,omitempty"`
	// Images are those that RKE2's own charts need because of the site's settings.
	Images []Image `json:"images,omitempty"`
	// Files take the place of the bundle's files at the same paths.
	Files []NodeFile `json:"files,omitempty"`
}

// Addon is what a site changes in one chart.
type Addon struct {
	// Values is a JSON object, which is merged over the profile's values.
	Values json.RawMessage `json:"values,omitempty"`
	// WithoutValues means that a chart which NeedsValues works here without any, by the site's settings or waivers.
	WithoutValues bool `json:"withoutValues,omitempty"`
	// Without has those of the chart's Missing values that it works without here, because of the site's other values.
	Without []string `json:"without,omitempty"`
	// Images are those that the chart would not need with the profile's values alone, and those that the site names.
	Images []Image `json:"images,omitempty"`
	// Basis is the bundle.SiteChart's with which Images were found, if the chart chose the tag of any.
	Basis store.Digest `json:"basis,omitempty"`
}

// Image is an image that a site needs.
type Image struct {
	Ref string `json:"ref"`
	// Named means that the site's values give the tag or the digest, so another version of the chart needs the same.
	Named bool `json:"named,omitempty"`
	// FollowsRKE2 means that the tag depends on the RKE2 release.
	FollowsRKE2 bool `json:"followsRKE2,omitempty"`
	// Second means that the add-on also has an image that Resembles this one with the profile's values alone.
	Second bool `json:"second,omitempty"`
}

// NodeFile is a file that only root may read, made from one of the site's Sections.
type NodeFile struct {
	Path string `json:"path"`
	// Role is "" for both.
	Role rke2.Role `json:"role,omitempty"`
	Text string    `json:"text"`
}

// Summary identifies a site file in a node's state and in JSON output.
type Summary struct {
	Name     string       `json:"name"`
	Revision int          `json:"revision"`
	Digest   store.Digest `json:"digest"`
}

func (s Summary) String() string { return fmt.Sprintf("site %s, revision %d", s.Name, s.Revision) }
