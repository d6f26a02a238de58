package lock

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Addon pins what one add-on downloads. A present add-on that downloads nothing and has no chart is not listed.
type Addon struct {
	Name string `json:"name"`
	// Absent says that the bundle uninstalls the add-on. Its pins then serve only to find its delete hooks.
	Absent    bool    `json:"absent,omitempty"`
	Chart     *Chart  `json:"chart,omitempty"`
	Manifests []Input `json:"manifests,omitempty"`
	// Delivered is the layer that the pins become in a bundle: the chart as base64, or the manifests as
	// a server gets them, or the comment that stands for an absent add-on. An older lock has none,
	// and neither has a present add-on with manifests of the profile's own.
	Delivered *store.Blob `json:"delivered,omitempty"`
	// LiftedCRDs says that the chart is too large for RKE2, and is delivered without crds/.
	LiftedCRDs bool `json:"liftedCRDs,omitempty"`
	// DeliveredCRDs is the layer that holds the lifted CRDs. There is none if the values or other add-ons leave none to install.
	DeliveredCRDs *store.Blob `json:"deliveredCRDs,omitempty"`
}

// Addon returns the pins of the add-on with this name; they are empty if there are none.
func (l *Lock) Addon(name string) Addon {
	if i := slices.IndexFunc(l.Addons, func(a Addon) bool { return a.Name == name }); i >= 0 {
		return l.Addons[i]
	}
	return Addon{Name: name}
}

// Chart pins a Helm chart.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Requested is the profile's spelling of Version, if the repository has another.
	Requested string `json:"requested,omitempty"`
	Repo      string `json:"repo,omitempty"`
	// Folder says that the digest is of a folder's files as an uncompressed tar, not of an archive.
	Folder bool `json:"folder,omitempty"`
	ChartFile
	Provenance   *ChartFile        `json:"provenance,omitempty"`
	Dependencies []ChartDependency `json:"dependencies,omitempty"`
}

// ChartFile pins a download, a layer of an oci:// chart, or something beside the profile.
type ChartFile struct {
	URL    string       `json:"url,omitempty"`
	Path   string       `json:"path,omitempty"` // from the profile's folder
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// Blob identifies the file's content.
func (f ChartFile) Blob() store.Blob { return store.Blob{Digest: f.Digest, Size: f.Size} }

// ChartDependency pins a chart that was fetched because a folder lacks it.
type ChartDependency struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Repo    string `json:"repo"`
	Into    string `json:"into"` // the charts/ folder that it joins
	ChartFile
}

// Files lists everything that the chart needs in the store.
func (c Chart) Files() []ChartFile {
	files := []ChartFile{c.ChartFile}
	if c.Provenance != nil {
		files = append(files, *c.Provenance)
	}
	for _, dependency := range c.Dependencies {
		files = append(files, dependency.ChartFile)
	}
	return files
}
