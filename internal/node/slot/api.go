// Package slot upgrades and rolls back a node that runs from a disk, by moving it between its two roots. The boot
// loader's entries decide what boots, and a record on the data partition tracks why. Any step may be interrupted:
// docs/internals/switching.md gives their order.
package slot

import (
	"fmt"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Options say which machine to change, and how far to go.
type Options struct {
	Host *host.Host
	// Keys, if there are any, are trusted instead of the running root's.
	Keys []*sign.PublicKey
	// Site and Secrets take effect with the update's root. Site has yet to be verified, and nil keeps the node's own.
	Site    *site.File
	Secrets secretspec.Supplied

	DryRun, StageOnly, AllowOlder, Reboot bool
	// NoStart keeps a change of the site file or of secrets from restarting RKE2.
	NoStart bool
	// Retry accepts an update that the node has fallen back from.
	Retry bool
	// NewPolicyKey lets an encrypted node come to trust the update's TPM policy key.
	NewPolicyKey bool
	// Reconfigure, WayBack and Peers are as in generation.Options.
	Reconfigure bool
	WayBack     generation.WayBack
	// Remote means that the update comes over a network, so it is not read an extra time to verify it first.
	Remote       bool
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
	// Site is what the root runs with. It is only for plans and status: package supply keeps the site files.
	Site *site.Summary `json:"site,omitempty"`
	// Snapshot is etcd as it was before the upgrade to this root's minor version.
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

// State is a root's progress through an upgrade.
type State string

// The states of a root, in order.
const (
	// Staged is written to its slot and verified, but has no boot entry.
	Staged State = "staged"
	// Pending is what the next boot starts.
	Pending State = "pending"
	// Trial is running, but the node falls back unless it becomes healthy.
	Trial State = "trial"
	Good  State = "good"
)

// Plan is what a run did, or in a dry run would do.
type Plan struct {
	From Root `json:"from"`
	To   Root `json:"to"`
	// State is that of To, once the run is over.
	State State `json:"state"`
	// Snapshot means that etcd is saved first. Restore names the snapshot that etcd is restored from.
	Snapshot bool   `json:"snapshot"`
	Restore  string `json:"restore,omitempty"`
	// Rejoin says that etcd's data is set aside at the next boot.
	Rejoin    bool `json:"rejoin,omitempty"`
	Reboot    bool `json:"reboot"`
	Unchanged bool `json:"unchanged"`
	// Repaired means that the running root was damaged, and is written again from the update.
	Repaired bool `json:"repaired,omitempty"`
	// Addons is known only for a rollback, since the node has run that root before.
	Addons []generation.AddonChange `json:"addons,omitempty"`
	// Renewal is set if the root stays, and only its site file or secrets change.
	Renewal *generation.Plan `json:"renewal,omitempty"`
}

// Status is what a disk holds.
type Status struct {
	Running Root  `json:"running"`
	State   State `json:"state"`
	Staged  *Root `json:"staged,omitempty"`
	Pending *Root `json:"pending,omitempty"`
	// Supplied means that the running RKE2 has the images of the staged or pending root.
	Supplied bool `json:"supplied,omitempty"`
	// Previous is where a rollback leads.
	Previous *Root `json:"previous,omitempty"`
	// PreviousSite is set if a rollback first goes back to this site file, on the running root.
	PreviousSite *site.Summary `json:"previousSite,omitempty"`
	// Copy names the other slot, if that holds a verified copy of the running root.
	Copy bootspec.Partition `json:"copy,omitempty"`
	// Damage is reported until another root passes its trial.
	Damage []Damage `json:"damage,omitempty"`
	// Fallback is reported until another root passes its trial.
	Fallback *Fallback `json:"fallback,omitempty"`
	// Encryption is nil unless the data partition is encrypted.
	Encryption *encryption.Status `json:"encryption,omitempty"`
	// Hidden lists the files in /etc whose local changes hide a change that the root brings.
	Hidden []string `json:"hidden,omitempty"`
}
