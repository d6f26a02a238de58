// Package generation installs a bundle on a machine as a generation, and switches between generations in steps that are
// safe to interrupt and repeat.
package generation

import (
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Options say which machine to change, and how far to go.
type Options struct {
	Host *host.Host
	Keys []*sign.PublicKey
	Arch rke2.Arch
	// Node is the machine's name in the inventory. If Node and Role are both empty, those given last time are used.
	Node string
	// Role is for a node that the inventory does not list; "" is the bundle's.
	Role rke2.Role
	// Token is the cluster's join token; nil keeps the stored one.
	Token []byte
	// Site is the node's new site file, which has yet to be verified; nil keeps the one that it has.
	Site *site.File
	// Secrets are added to the stored ones, or replace them.
	Secrets secretspec.Supplied

	// Bases hold the old content that a patch needs and that the node lacks.
	Bases []*bundle.Bundle

	// Start and WayBack apply only to servers.
	Start   Start
	WayBack WayBack
	// Reconfigure lets the node's traits change.
	Reconfigure bool

	DryRun, StageOnly, AllowOlder, NoStart bool
	// Peers holds the other nodes' status. Unless it is nil, each must have the bundle before this node switches.
	Peers []Status
	// Now is recorded in a new generation; zero reads the clock.
	Now          time.Time
	Stepf, Warnf func(string, ...any)
}

// Summary describes one generation.
type Summary struct {
	Generation int          `json:"generation,omitempty"`
	Digest     store.Digest `json:"digest,omitempty"`
	Name       string       `json:"name,omitempty"`
	RKE2       rke2.Version `json:"rke2,omitzero"`
	Node       string       `json:"node,omitempty"`
	Role       rke2.Role    `json:"role,omitempty"`
	// Site is the site's name. It and the two that follow are empty for a node that has no site file.
	Site         string       `json:"site,omitempty"`
	SiteRevision int          `json:"siteRevision,omitempty"`
	SiteDigest   store.Digest `json:"siteDigest,omitempty"`
	// Snapshot is the etcd snapshot that was taken before this generation changed the minor version.
	Snapshot string `json:"snapshot,omitempty"`
}

// Action is what happens to a path or an add-on.
type Action string

// The actions of a plan.
const (
	Added   Action = "added"
	Changed Action = "changed"
	Removed Action = "removed"
	// These two are for add-ons only. One that has left the profile is not uninstalled.
	Unchanged Action = "unchanged"
	Left      Action = "left"
)

// AddonChange is what a plan does to one add-on. From and To are a chart's name and version, which only a server knows.
type AddonChange struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
}

// Change is one path of a plan.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
}

// Edit is a file of a generation that somebody changed on the node, and where it is kept.
type Edit struct {
	Path  string `json:"path"`
	Saved string `json:"saved"`
}

// Plan is what a run did, or in a dry run would do.
type Plan struct {
	From      *Summary      `json:"from,omitempty"` // nil on a first install
	To        Summary       `json:"to"`
	Bootstrap bool          `json:"bootstrap"`
	Joins     bool          `json:"joins"`
	Changes   []Change      `json:"changes"`
	Edits     []Edit        `json:"edits,omitempty"`
	Addons    []AddonChange `json:"addons,omitempty"`
	// Retagged lists the images whose tags move, and Stale this node's workloads that still run the old content.
	Retagged []string              `json:"retagged,omitempty"`
	Stale    []imagestore.Workload `json:"stale,omitempty"`
	// Packages are installed, and RemovePackages removed, by the host's package manager.
	Packages       []bundle.Package `json:"packages,omitempty"`
	RemovePackages []string         `json:"removePackages,omitempty"`
	// Snapshot means that etcd is saved first. Restore names the snapshot that etcd is restored from.
	Snapshot bool   `json:"snapshot"`
	Restore  string `json:"restore,omitempty"`
	// Rejoin says that the server's etcd data is set aside, so that it joins afresh.
	Rejoin  bool `json:"rejoin,omitempty"`
	Restart bool `json:"restart"`
	// Bytes is the disk space that the run needs.
	Bytes int64 `json:"bytes"`
	// Staged means that the run stopped before the switch, and Resumed that it finished an interrupted one.
	Staged    bool `json:"staged"`
	Resumed   bool `json:"resumed"`
	Unchanged bool `json:"unchanged"`
}

// Status is what a node runs. Its Summary is the active generation's, and empty if there is none.
type Status struct {
	Summary
	// Hostname tells apart the nodes that have no name in the inventory.
	Hostname string   `json:"hostname,omitempty"`
	Staged   *Summary `json:"staged,omitempty"`
	Previous *Summary `json:"previous,omitempty"`
	// Interrupted is the generation to which an unfinished switch leads.
	Interrupted *Summary      `json:"interrupted,omitempty"`
	Drift       []Drift       `json:"drift"`
	Addons      []AddonStatus `json:"addons"`
	// Secrets names those that the active generation needs on this node.
	Secrets []string `json:"secrets,omitempty"`
	// Stale lists the workloads on this node that run other content than their images' tags name.
	Stale    []imagestore.Workload `json:"stale,omitempty"`
	Switches []Switch              `json:"switches,omitempty"`
}

// AddonStatus is an add-on of the active bundle, or one that has left the profile without being uninstalled.
type AddonStatus struct {
	Name   string `json:"name"`
	Chart  string `json:"chart,omitempty"`
	Absent bool   `json:"absent,omitempty"`
	Left   bool   `json:"left,omitempty"`
}

// Switch is one change of generation in a node's past.
type Switch struct {
	At       time.Time `json:"at"`
	From     *Summary  `json:"from,omitempty"`
	To       Summary   `json:"to"`
	Rollback bool      `json:"rollback,omitempty"`
}

// Drift is a path that differs from the active generation.
type Drift struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
	// Image is set if the problem is with an image in containerd. Path is then the archive that holds it.
	Image string `json:"image,omitempty"`
	// Expected marks a CNI plugin that a pod has overwritten, as several providers do.
	Expected bool `json:"expected,omitempty"`
}
