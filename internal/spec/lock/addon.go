package lock

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Addon pins an add-on's chart or downloads. An add-on with neither is listed only if it is Absent.
type Addon struct {
	Name string `json:"name"`
	// Absent means that the bundle uninstalls the add-on. The pins are then used only to find its delete hooks.
	Absent    bool    `json:"absent,omitempty"`
	Chart     *Chart  `json:"chart,omitempty"`
	Manifests []Input `json:"manifests,omitempty"`
	// Delivered is the bundle layer built from the pins: the base64 chart, the manifests as a server gets them, or
	// rke2.AbsentManifest. It is nil if the add-on is present and has local manifests.
	Delivered *store.Blob `json:"delivered,omitempty"`
	// LiftedCRDs means that the chart is too large for RKE2, so its crds/ directory is delivered separately.
	LiftedCRDs bool `json:"liftedCRDs,omitempty"`
	// DeliveredCRDs is the layer with those CRDs. It is nil if the values or other add-ons leave none to install.
	DeliveredCRDs *store.Blob `json:"deliveredCRDs,omitempty"`
}

// Addon returns the named add-on's pins, which are empty if the lock does not list it.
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
	// Requested is the version as the profile writes it, if the repository writes it differently.
	Requested string `json:"requested,omitempty"`
	Repo      string `json:"repo,omitempty"`
	// Folder means that the chart is a directory, and the digest is that of its files as an uncompressed tar.
	Folder bool `json:"folder,omitempty"`
	ChartFile
	Provenance   *ChartFile        `json:"provenance,omitempty"`
	Dependencies []ChartDependency `json:"dependencies,omitempty"`
}

// ChartFile pins a download, a layer of an oci:// chart, or a local file or directory.
type ChartFile struct {
	URL    string       `json:"url,omitempty"`
	Path   string       `json:"path,omitempty"` // relative to the profile's directory
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// Blob identifies the file's content.
func (f ChartFile) Blob() store.Blob { return store.Blob{Digest: f.Digest, Size: f.Size} }

// ChartDependency pins a subchart that was downloaded because a local chart does not vendor it.
type ChartDependency struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Repo    string `json:"repo"`
	Into    string `json:"into"` // the charts/ directory that it goes into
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
