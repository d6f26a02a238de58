// Package slot moves a node that runs from a disk between its two roots. The boot loader's
// entries decide what boots, and a record on the data partition says what that means.
// docs/disks.md gives the order of the steps, any of which may be cut short.
package slot

import (
	"fmt"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Options say which machine to change, and how far to go.
type Options struct {
	Host *host.Host
	// Keys replace those that the running root trusts, unless there are none.
	Keys []*sign.PublicKey

	DryRun, StageOnly, AllowOlder, Reboot bool
	// Retry accepts an update that the node has fallen back from.
	Retry bool
	// Reconfigure and WayBack are as in node.Options.
	Reconfigure bool
	WayBack     generation.WayBack
	// Remote says that the update comes over a network, and so is read only once.
	Remote bool
	// Peers is node.Options.Staged.
	Peers        []generation.Status
	Stepf, Warnf func(string, ...any)
}

// Root describes what a slot holds.
type Root struct {
	Slot bootspec.Partition `json:"slot"`
	// Hash and Blocks are those of dm-verity.
	Hash   store.Digest `json:"root"`
	Blocks int64        `json:"blocks"`
	// Update is empty for the root that the disk was flashed with.
	Update    store.Digest `json:"update,omitempty"`
	Bundle    store.Digest `json:"bundle"`
	Name      string       `json:"name"`
	RKE2      rke2.Version `json:"rke2"`
	OSVersion int64        `json:"osVersion,omitempty"`
	// Snapshot was taken on the way up to this root's minor version.
	Snapshot *generation.Snapshot `json:"snapshot,omitempty"`
}

func (r *Root) verity() bootspec.Root { return bootspec.Root{Blocks: r.Blocks, Hash: r.Hash} }

func (r *Root) is(other bootspec.Root) bool { return r != nil && r.verity() == other }

func (r Root) release() nodestate.Release {
	return nodestate.Release{ID: r.Hash, RKE2: r.RKE2, OSVersion: r.OSVersion}
}

func (r Root) String() string {
	text := fmt.Sprintf("%s, root %s, RKE2 %s", r.Name, r.Hash.Short(), r.RKE2)
	if r.OSVersion != 0 {
		text += fmt.Sprint(", os.version ", r.OSVersion)
	}
	return text
}

// State says how far a root has come.
type State string

// The states of a root, in order.
const (
	// Staged is written and read back, and has no boot entry.
	Staged State = "staged"
	// Pending is what the next boot starts.
	Pending State = "pending"
	// Trial is running, and is given up unless the node gets healthy.
	Trial State = "trial"
	Good  State = "good"
)

// Plan is what a run did, or in a dry run would do.
type Plan struct {
	From Root `json:"from"`
	To   Root `json:"to"`
	// State is that of To, once the run is over.
	State State `json:"state"`
	// Snapshot says that etcd is saved first; Restore names the snapshot that it goes back to.
	Snapshot bool   `json:"snapshot"`
	Restore  string `json:"restore,omitempty"`
	// Rejoin says that etcd's data is set aside at the next boot.
	Rejoin    bool `json:"rejoin,omitempty"`
	Reboot    bool `json:"reboot"`
	Unchanged bool `json:"unchanged"`
	// Addons is known only for a rollback, since the node has run that root before.
	Addons []generation.AddonChange `json:"addons,omitempty"`
}

// Fallback tells of a root that was given up.
type Fallback struct {
	From   Root   `json:"from"`
	Reason string `json:"reason"`
	// Restored names the snapshot that etcd went back to.
	Restored string `json:"restored,omitempty"`
	// Etcd is set if the cluster's etcd has moved past the running root's, and is then that root's version.
	Etcd *semver.Version `json:"etcd,omitempty"`
}

// Status is what a disk holds.
type Status struct {
	Running Root  `json:"running"`
	State   State `json:"state"`
	Staged  *Root `json:"staged,omitempty"`
	Pending *Root `json:"pending,omitempty"`
	// Supplied says that the running RKE2 has the images of the staged or pending root.
	Supplied bool `json:"supplied,omitempty"`
	// Previous is where a rollback leads.
	Previous *Root `json:"previous,omitempty"`
	// Fallback stays until another root is good.
	Fallback *Fallback `json:"fallback,omitempty"`
	// Hidden lists the local changes to /etc that hide a change of the root's own.
	Hidden []string `json:"hidden,omitempty"`
}
