package slot

import (
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	recordDir  = "/var/lib/bundler/slots"
	recordFile = recordDir + "/slots.json"
	imageFile  = recordDir + "/staged.efi"

	// After a fallback, an older program reads what a newer one wrote. So add fields, but never raise the version.
	recordVersion = 1
)

// record is a disk's state. It is a single file, so that each change to it is atomic.
type record struct {
	Version  int     `json:"version"`
	Good     *Root   `json:"good"`
	Previous *Root   `json:"previous,omitempty"`
	Staged   *staged `json:"staged,omitempty"`
	Move     *move   `json:"move,omitempty"`

	Fallback *Fallback `json:"fallback,omitempty"`
	// History lists the roots that have passed a trial, and Refused those that failed one.
	History nodestate.History `json:"history,omitempty"`
	Refused nodestate.History `json:"refused,omitempty"`
	// Written lists the roots that may have been written to a slot, so that vacate can erase their top hash blocks.
	Written []bootspec.Root `json:"written,omitempty"`
	// Archives lists the image archives that staging may have copied into agent/images.
	Archives []string `json:"archives,omitempty"`

	// Images has the digest of the kernel image of each good root whose own program counts its boots.
	Images map[store.Digest]store.Digest `json:"images,omitempty"`
	// Finished is the ID of the last boot that has verified its root.
	Finished string `json:"finished,omitempty"`
	// Judge is the ID of the boot that decides an Undecided fallback.
	Judge string `json:"judge,omitempty"`
	// Copied means that the idle slot has been found to hold Good too.
	Copied bool     `json:"copied,omitempty"`
	Damage []Damage `json:"damage,omitempty"`
	// Returns lists the IDs of the boots in which Previous has handed back to Good, since Good last finished a boot.
	Returns []string `json:"returns,omitempty"`
}

// staged is a root in the idle slot, with what Activate needs to know. Its kernel image is in imageFile.
type staged struct {
	Root
	Settings  bundle.Config   `json:"settings"`
	Image     store.Blob      `json:"image"`
	DropIns   []update.DropIn `json:"dropIns"`
	Templates []update.DropIn `json:"templates,omitempty"`
	// Accepted lists the traits that --reconfigure has allowed this root to change.
	Accepted []generation.Trait `json:"accepted,omitempty"`
	// Supplied means that the running RKE2 has been given all of this root's images.
	Supplied bool `json:"supplied,omitempty"`
}

// move is a change of root in progress, from its activation until the new root is good or the node has fallen back.
type move struct {
	To Root `json:"to"`
	// Back marks a rollback, which has no trial.
	Back bool `json:"back,omitempty"`
	// Restore is what must happen to etcd when To boots. Undo is what must happen to it if the node falls back after To
	// has booted, which Started records.
	Restore *restore `json:"restore,omitempty"`
	Undo    *restore `json:"undo,omitempty"`
	Started bool     `json:"started,omitempty"`
	// Admitted means that first boot has allowed To's RKE2 to start. Undo and Etcd are decided at that moment.
	Admitted bool `json:"admitted,omitempty"`
	// Etcd is the cluster's etcd version before To first ran.
	Etcd *semver.Version `json:"etcd,omitempty"`
	// Untouched means that To's RKE2 has not started, so a fallback must skip Undo. Only the first release sets it, since
	// it decided on Undo at the activation.
	Untouched bool `json:"untouched,omitempty"`
	// Restored names the snapshot once Restore has been handed to RKE2's next start. A fallback does not undo that.
	Restored string `json:"restored,omitempty"`
	// Reason says why To failed its trial, and is empty until then.
	Reason string `json:"reason,omitempty"`
	// Reached means that the API server answered at the activation, and CutOff that To failed for want of one.
	Reached bool `json:"reached,omitempty"`
	CutOff  bool `json:"cutOff,omitempty"`
}

// restore resets etcd at a boot. The First server loads the snapshot, and any other sets its data aside and rejoins.
type restore struct {
	Install  rke2.Install `json:"install"`
	Snapshot string       `json:"snapshot"`
	First    bool         `json:"first"`
	// Others is as in host.Restore.
	Others []string `json:"others,omitempty"`
	// IfAlone marks an automatic restore, which is skipped if another server has joined in the meantime.
	IfAlone bool `json:"ifAlone,omitempty"`
}

// readRecord leaves an empty record after an error too.
func (m *machine) readRecord() error {
	m.record = record{Version: recordVersion}
	found := m.record
	if err := m.file.Read(m.disk, &found, func() bool { return found.Good != nil }); err != nil {
		return err
	}
	m.record = found
	return nil
}

func (m *machine) save() error {
	if m.DryRun {
		return nil
	}
	return m.file.Write(m.disk, m.record)
}

func (r *record) markGood(root Root, previous *Root) {
	r.Good, r.Previous, r.Staged, r.Move = &root, previous, nil, nil
	r.Copied, r.Returns = false, nil
	r.History = r.History.With(root.Hash)
	r.Refused = slices.DeleteFunc(r.Refused, func(hash store.Digest) bool { return hash == root.Hash })
	if !slices.Contains(r.Written, root.verity()) {
		r.Written = append(r.Written, root.verity())
	}
}

func (r *record) isStaged(root bootspec.Root) bool { return r.Staged != nil && r.Staged.is(root) }
