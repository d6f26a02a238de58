package lock

import "github.com/bundler/bundler/pkg/store"

// Chart pins a Helm chart.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Requested is the profile's spelling of Version, if the repository has another.
	Requested string `json:"requested,omitempty"`
	Repo      string `json:"repo,omitempty"`
	// Folder says that the digest is of a folder's files as an uncompressed tar, not of an archive.
	Folder       bool `json:"folder,omitempty"`
	ChartFile    `json:",inline"`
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
	Name      string `json:"name"`
	Version   string `json:"version"`
	Repo      string `json:"repo"`
	Into      string `json:"into"` // the charts/ folder that it joins
	ChartFile `json:",inline"`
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
