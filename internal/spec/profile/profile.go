// Package profile reads the file that declares a cluster, merges what it extends, validates it and fills in defaults.
package profile

import (
	"io/fs"
	"net/netip"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Profile is normalised: two files that mean the same give equal values, apart from positions and host paths.
type Profile struct {
	Path       string // as the user named it
	Name       string
	Site       string      `json:",omitempty"` // the name of the site that is laid over the profile, if any
	Arch       []rke2.Arch // sorted, never empty
	RKE2       RKE2
	RPM        *RPM        // nil if the bundle has no packages
	CNIPlugins *CNIPlugins // nil when the profile asks for none
	Network    Network
	Addons     []Addon
	Images     Images
	Files      []File
	Cluster    inventory.Inventory
	// SitePaths are the files and directories that hold the sites. It is nil if the profile has none.
	SitePaths []Path   `json:",omitempty"`
	Secrets   []Secret `json:",omitempty"`
	Waive     []Waiver
	OS        *OS // nil when the profile describes no disk
	// Sources are the profile's own file, and then those that it extends.
	Sources []Source `json:"-"`
	// Reads lists the host paths of the profile and of every file and directory that it or its sites name.
	Reads []string `json:"-"`

	root      *yamldoc.Node
	siteFiles []string
	warned    map[Problem]bool // by Load
}

// Document returns the profile as written, merged over those that it extends.
func (p *Profile) Document() yamldoc.Value {
	if p.root == nil {
		return yamldoc.Value{}
	}
	return yamldoc.Root(p.root, new(yamldoc.Report))
}

// Position is a place in a profile, for errors that only a later stage can find.
type Position = yamldoc.Position

// Problem is a warning about one place in a profile.
type Problem = yamldoc.Problem

// Path is a file on the build host.
type Path struct {
	// Host is the path to open. It must never be written into a lock or a bundle.
	Host string
	// Name is relative to the directory of the profile that was loaded, with forward slashes.
	Name string
}

// RKE2 says which release to install, and how.
type RKE2 struct {
	Version    rke2.Version // zero when Channel is set
	Channel    rke2.Channel
	Install    rke2.Install
	Role       rke2.Role
	ImageCache *bool // nil leaves the choice to the release
	// Config never has cni, cluster-cidr or service-cidr. They are in Network, wherever the profile set them.
	Config     rke2.Config
	Registries rke2.Registries
}

// CNIPlugins says which reference plugins to install.
type CNIPlugins struct {
	Version      string   // without "v"
	Keep         []string // sorted, without Version
	Root         string
	Mode         fs.FileMode
	Owner, Group string // a name or a number
}

// Network chooses and tunes the pod network.
type Network struct {
	At          yamldoc.Position
	Provider    rke2.CNI
	Multus      bool
	PodCIDR     []netip.Prefix // one, or one of each family
	ServiceCIDR []netip.Prefix

	// For each of these, the zero value keeps the provider's default.
	MTU           int
	Encapsulation string
	Autodetection string
	Tolerations   []Toleration
	Reporting     *bool
	Values        Values
	FailurePolicy string // "" leaves RKE2's choice
}

// Toleration mirrors the Kubernetes type of that name.
type Toleration struct {
	Key               string `json:"key,omitempty"`
	Operator          string `json:"operator,omitempty"`
	Value             string `json:"value,omitempty"`
	Effect            string `json:"effect,omitempty"`
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}

// Values are a chart's values, with the types that encoding/json would give, except that whole numbers are int64.
type Values = map[string]any

// Addon is software that the cluster installs when it starts. Exactly one of Chart, Manifests and LocalPath is set,
// except that an absent add-on may have none.
type Addon struct {
	At        Position
	Name      string
	Namespace string // "" only for manifests, whose objects then name their own
	Absent    bool   // the bundle uninstalls it
	Chart     *Chart
	Manifests []Manifest
	LocalPath *LocalPath
	// PodSecurity is the level that Namespace is labelled with, or "" to leave the namespace unlabelled.
	PodSecurity PodSecurity
	// APIVersions lists APIs that the cluster has although no add-on provides them.
	APIVersions []string
}

// HasLocalManifests reports whether any of the add-on's manifests is a file or directory beside the profile.
func (a Addon) HasLocalManifests() bool {
	return slices.ContainsFunc(a.Manifests, func(m Manifest) bool { return m.Local != nil })
}

// Chart is a Helm chart with its values.
type Chart struct {
	Repo    string // an HTTP repository, or an oci:// prefix; "" when URL or Local is set
	Name    string
	Version string
	URL     string // of an archive
	Local   *Path  // an archive or a directory
	Values  Values // valuesFiles in their order, then values
	Keyring *Path  // the keys that must have signed the chart's provenance file

	Lookup []Values // objects that the cluster will have
	// Secrets names the secrets that hold more values, in rising precedence.
	Secrets []string `json:",omitempty"`

	Bootstrap bool          // installs before the nodes are ready, as a CNI must
	Timeout   time.Duration // 0 leaves RKE2's default

	FailurePolicy rke2.FailurePolicy
}

// Manifest is a file or directory of plain manifests, or a download.
type Manifest struct {
	Local  *Path
	URL    string
	Digest store.Digest // optional: the lock pins it otherwise
}

// LocalPath tunes the built-in local-path provisioner.
type LocalPath struct {
	ClaimRoot    string
	DefaultClass bool
	// Image and HelperImage are "" for the pinned defaults.
	Image, HelperImage string
}

// File is an extra file on every node. Its content is Content, From or URL.
type File struct {
	At           Position
	Path         string // absolute and clean
	Mode         fs.FileMode
	Owner, Group string
	Role         rke2.Role // "" for both

	Content  string
	From     *Path
	Template bool // Content or From is a Go template

	URL    string
	Digest map[rke2.Arch]store.Digest // of the download, for each of the profile's architectures
	Member string                     // a file within the download
}

// Source is a file that a profile was read from.
type Source struct {
	// Name is relative to the profile's directory.
	Name   string
	Digest store.Digest
}
