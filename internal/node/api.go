// Package node installs a bundle on a machine as a generation, and switches
// between generations in steps of which any may be cut short and run again.
package node

import (
	"time"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/host"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Options say which machine to change, and how far to go.
type Options struct {
	Host *host.Host
	Keys []*sign.PublicKey
	Arch rke2.Arch
	// Node names the machine in the inventory. Left out, it is the name or role given last time.
	Node string
	// Role is for a node that the inventory does not list; "" is the bundle's.
	Role rke2.Role
	// Token is the cluster's join token; nil keeps the stored one.
	Token []byte

	DryRun, StageOnly, AllowOlder, NoStart bool
	// Staged holds the status of the other nodes. Unless it is nil, each must have the bundle before this one switches.
	Staged []Status
	// Now is recorded in a new generation; zero reads the clock.
	Now          time.Time
	Stepf, Warnf func(string, ...any)

	// carried is set on a disk, whose root stands in for the pool.
	carried *Carried
	// before runs ahead of each step that changes the machine, and can fail it.
	before func(step string) error
	// unsynced is rootfs.Disk.Unsynced.
	unsynced bool
}

// Summary describes one generation.
type Summary struct {
	Generation int          `json:"generation,omitempty"`
	Digest     store.Digest `json:"digest,omitempty"`
	Name       string       `json:"name,omitempty"`
	RKE2       rke2.Version `json:"rke2,omitzero"`
	Node       string       `json:"node,omitempty"`
	Role       rke2.Role    `json:"role,omitempty"`
	// Snapshot is the etcd snapshot that was taken before this generation changed the minor version.
	Snapshot string `json:"snapshot,omitempty"`
}

// Action is what happens to a path.
type Action string

// The actions of a plan.
const (
	Added   Action = "added"
	Changed Action = "changed"
	Removed Action = "removed"
)

// Change is one path of a plan.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
}

// Plan is what a run did, or in a dry run would do.
type Plan struct {
	From      *Summary `json:"from,omitempty"` // nil on a first install
	To        Summary  `json:"to"`
	Bootstrap bool     `json:"bootstrap"`
	Joins     bool     `json:"joins"`
	Changes   []Change `json:"changes"`
	// Packages are installed, and RemovePackages removed, by the host's package manager.
	Packages       []bundle.Package `json:"packages,omitempty"`
	RemovePackages []string         `json:"removePackages,omitempty"`
	// Snapshot says that etcd is saved first; Restore names the snapshot that it goes back to.
	Snapshot bool   `json:"snapshot"`
	Restore  string `json:"restore,omitempty"`
	Restart  bool   `json:"restart"`
	// Bytes is the disk space that the run needs.
	Bytes int64 `json:"bytes"`
	// Staged says that the run stopped before the switch; Resumed, that it finished an interrupted one.
	Staged    bool `json:"staged"`
	Resumed   bool `json:"resumed"`
	Unchanged bool `json:"unchanged"`
}

// Status is what a node runs. Its Summary is the active generation's, and empty if there is none.
type Status struct {
	Summary
	Staged   *Summary `json:"staged,omitempty"`
	Previous *Summary `json:"previous,omitempty"`
	// Interrupted is the generation to which an unfinished switch leads.
	Interrupted *Summary `json:"interrupted,omitempty"`
	Drift       []Drift  `json:"drift"`
}

// Drift is a path that is not as the active generation has it.
type Drift struct {
	Path    string `json:"path"`
	Problem string `json:"problem"`
	// Expected marks a CNI plugin that a pod has overwritten, as several providers do.
	Expected bool `json:"expected,omitempty"`
}
