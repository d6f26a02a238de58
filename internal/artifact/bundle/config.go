// Package bundle writes and reads the OCI artifact that carries a node's tree.
package bundle

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Media types of a bundle and its parts.
const (
	ArtifactType = "application/vnd.bundler.bundle.v1"
	ConfigType   = "application/vnd.bundler.config.v1+json"
	LockType     = "application/vnd.bundler.lock.v1+yaml"
	SBOMType     = "application/vnd.cyclonedx+json"
	PayloadType  = "application/vnd.bundler.payload.v1"
	// EvidenceType marks a trusted root, or a part of a publisher's signature or of a signed image's other platforms.
	// The lock says which.
	EvidenceType = "application/vnd.bundler.evidence.v1"
)

// Where a bundle keeps its packages on a node.
const (
	RepoDir  = "/var/lib/bundler/repo"
	RepoKeys = RepoDir + "/keys.asc"
)

const maxConfigSize = 32 << 20

// Config says what one architecture's nodes receive. Its format's version is in ConfigType.
type Config struct {
	Name    string              `json:"name"`
	Arch    rke2.Arch           `json:"arch"`
	RKE2    RKE2                `json:"rke2"`
	CNI     *CNI                `json:"cniPlugins,omitempty"`
	RPM     *RPM                `json:"rpm,omitempty"`
	Cluster inventory.Inventory `json:"cluster,omitzero"`
	// Sites is nil unless the profile has sites.
	Sites   *Sites              `json:"sites,omitempty"`
	Secrets []secretspec.Secret `json:"secrets,omitempty"`
	Images  []Image             `json:"images"`
	Entries []Entry             `json:"entries"`
}

// RKE2 describes the release and its settings.
type RKE2 struct {
	Version rke2.Version `json:"version"`
	Install rke2.Install `json:"install"`
	// Role is the role of a node that the inventory does not list.
	Role rke2.Role `json:"role"`
	// Config is each role's config.yaml, before a node adds its own identity.
	Config map[rke2.Role]rke2.Config `json:"config"`
}

// CNI says where the reference plugins are, and which version is active.
type CNI struct {
	Root    string `json:"root"`
	Version string `json:"version"`
}

// RPM describes the packages in the tree. Only RKE2.Install says whether RKE2 is among them.
type RPM struct {
	OS       rke2.OS   `json:"os"`
	Packages []Package `json:"packages"`
}

// Bundled lists the packages that the tree holds.
func (r *RPM) Bundled() []Package {
	return slices.DeleteFunc(slices.Clone(r.Packages), Package.IsPresent)
}

// Package is one RPM.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"` // [epoch:]version-release
	Arch    string `json:"arch"`
	Path    string `json:"path"` // of its entry
	// Roles lists the roles that install the package by name. It is empty for a mere dependency.
	Roles []rke2.Role `json:"roles,omitempty"`
	// Kernel, if set, is the release of the one kernel that the package is for. Only a node that has it installs it.
	Kernel string `json:"kernel,omitempty"`
}

// IsPresent reports whether the package is only a name: the profile asks for it, and says that the nodes have it
// already. A node neither installs nor removes it.
func (p Package) IsPresent() bool { return p.Path == "" }

// Image is a container image that the tree's archives hold.
type Image struct {
	Ref    string       `json:"ref"`
	Source string       `json:"source"`
	Digest store.Digest `json:"digest,omitempty"`
}

// Tree returns the entries for a node of this role. Each directory comes before its contents.
func (c *Config) Tree(role rke2.Role) ([]Entry, error) {
	var tree layout.Tree
	byPath := map[string]Entry{}
	for _, entry := range c.Entries {
		if !entry.For(role) {
			continue
		}
		if err := tree.Add(fmt.Sprintf("the entry %.200q", entry.Path), entry.Claim()); err != nil {
			return nil, err
		}
		byPath[entry.Path] = entry
	}
	entries := make([]Entry, 0, len(byPath))
	for _, entry := range tree.Entries() {
		entries = append(entries, byPath[entry.Path])
	}
	return entries, nil
}
