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

	// After a fallback, an older program reads what a newer one wrote. So fields may be added, and the version stays.
	recordVersion = 1
)

// record is all that a disk remembers of its roots. It is one file, so that one rename moves it on.
type record struct {
	Version  int     `json:"version"`
	Good     *Root   `json:"good"`
	Previous *Root   `json:"previous,omitempty"`
	Staged   *staged `json:"staged,omitempty"`
	Move     *move   `json:"move,omitempty"`

	Fallback *Fallback `json:"fallback,omitempty"`
	// History lists roots in the order in which each was first good, and Refused those that were given up.
	History nodestate.History `json:"history,omitempty"`
	Refused nodestate.History `json:"refused,omitempty"`
	// Written has each root whose top block of hashes may be in a slot.
	Written []bootspec.Root `json:"written,omitempty"`
	// Archives are the copies that staging may have put among RKE2's images.
	Archives []string `json:"archives,omitempty"`
}

// staged is a root in the idle slot, with what it takes to activate it. Its kernel image is in imageFile.
type staged struct {
	Root
	Settings bundle.Config   `json:"settings"`
	Image    store.Blob      `json:"image"`
	DropIns  []update.DropIn `json:"dropIns"`
	// Accepted lists what --reconfigure has let this root change.
	Accepted []generation.Trait `json:"accepted,omitempty"`
	// Supplied says that the running RKE2 has been given all of its image archives.
	Supplied bool `json:"supplied,omitempty"`
}

// move is a change of root that has been set up, and has not ended.
type move struct {
	To Root `json:"to"`
	// Back marks a rollback, which is not tried first.
	Back bool `json:"back,omitempty"`
	// Restore is owed when To boots, and Undo if it is given up after it has Started.
	Restore *restore `json:"restore,omitempty"`
	Undo    *restore `json:"undo,omitempty"`
	Started bool     `json:"started,omitempty"`
	// Admitted says that first boot has let To's RKE2 start. Undo and Etcd are decided then.
	Admitted bool `json:"admitted,omitempty"`
	// Etcd is the cluster's version of etcd as the root that the move leads from left it.
	Etcd *semver.Version `json:"etcd,omitempty"`
	// Untouched is from the first release, which decided on Undo at the activation. It says that To's RKE2 has not started, so Undo is not owed.
	Untouched bool `json:"untouched,omitempty"`
	// Restored names the snapshot of a Restore that is no longer owed. A fallback does not undo it.
	Restored string `json:"restored,omitempty"`
	// Reason is set once To is given up.
	Reason string `json:"reason,omitempty"`
}

// restore takes etcd back at a boot. The First server loads the snapshot, and any other sets its data aside.
type restore struct {
	Install  rke2.Install `json:"install"`
	Snapshot string       `json:"snapshot"`
	First    bool         `json:"first"`
	// Others is as in host.Restore.
	Others []string `json:"others,omitempty"`
	// IfAlone marks one that nobody asked for, and that is dropped if etcd has gained a member.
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

// keep makes a root the good one.
func (r *record) markGood(root Root, previous *Root) {
	r.Good, r.Previous, r.Staged, r.Move = &root, previous, nil, nil
	r.History = r.History.With(root.Hash)
	r.Refused = slices.DeleteFunc(r.Refused, func(hash store.Digest) bool { return hash == root.Hash })
	if !slices.Contains(r.Written, root.verity()) {
		r.Written = append(r.Written, root.verity())
	}
}

func (r *record) isStaged(root bootspec.Root) bool { return r.Staged != nil && r.Staged.is(root) }
