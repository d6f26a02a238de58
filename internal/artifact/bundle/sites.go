package bundle

import "github.com/bundler/bundler/pkg/store"

// SiteValues is the Source of an image that the bundle holds only because the values of some site ask for it.
const SiteValues = "sites.values"

// Sites marks a bundle that a node installs only together with a site file, and holds what the node checks that file
// against. It depends on the profile alone, and never on a site.
type Sites struct {
	// Sections has a digest of each part of the profile that a site file may hold a merged copy of.
	Sections map[Section]store.Digest `json:"sections"`
	// Charts lists each add-on that is a chart or is absent, by name.
	Charts map[string]SiteChart `json:"charts,omitempty"`
}

// Section is a part of the profile that the build merges with a site's, where a node merges the others itself.
type Section string

// The sections. That of the cluster leaves out its labels.
const (
	ClusterSection    Section = "cluster"
	RegistriesSection Section = "rke2.registries"
	NetworkSection    Section = "network"
)

// SiteChart describes an add-on to which a site may give values.
type SiteChart struct {
	// Basis is a digest of the chart, and of those of the profile's values for it that may be part of an image's name.
	Basis store.Digest `json:"basis,omitempty"`
	// NeedsValues means that the chart does not render with the profile's values alone, or has a finding with them.
	NeedsValues bool `json:"needsValues,omitempty"`
	// Missing has the paths, such as config.address, of values that the chart insists on and the profile does not give.
	Missing []string `json:"missing,omitempty"`
	// Absent means that the bundle uninstalls the add-on, so a site's values for it have no effect.
	Absent bool `json:"absent,omitempty"`
}
