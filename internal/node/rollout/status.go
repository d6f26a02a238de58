package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/pkg/store"
)

// Target is what a node is to run.
type Target struct {
	// Digest is the bundle's or the update's.
	Digest store.Digest
	// Root is the hash of an update's root, and empty for a bundle.
	Root store.Digest
}

func (t Target) onDisk() bool { return t.Root != "" }

// A disk knows a root by its hash, whether it came in an update or was flashed.
func (t Target) isRoot(root *slot.Root) bool { return root != nil && root.Hash == t.Root }

func (t Target) isBundle(g *generation.Summary) bool { return g != nil && g.Digest == t.Digest }

// status is what `status --json` prints. On a disk, an earlier version of the program prints it.
type status struct {
	generation.Status
	Disk *slot.Status
	// knowsAddons is false for a program from before `health` had --json and --since-switch.
	knowsAddons bool
}

// runs is false of a node that is on its way to something else.
func (s *status) runs(t Target) bool {
	if t.onDisk() {
		return t.isRoot(&s.Disk.Running) && s.Disk.Pending == nil
	}
	return t.isBundle(&s.Summary) && s.Interrupted == nil
}

func (n *Node) status(ctx context.Context) (*status, error) {
	printed, err := n.Program(ctx, "status", "--json")
	if err != nil {
		return nil, err
	}
	var s status
	var keys struct{ Addons json.RawMessage }
	if err := cmp.Or(json.Unmarshal(printed, &s), json.Unmarshal(printed, &keys)); err != nil {
		return nil, fmt.Errorf("cannot read the node's status: %w", err)
	}
	s.knowsAddons = keys.Addons != nil
	switch {
	case n.Target.onDisk() && s.Disk == nil:
		return nil, failure.Input.Errorf("this disk's status does not say what its slots hold; run `bundler-node status` on it, and fix what it warns about")
	case !n.Target.onDisk() && s.Digest == "":
		// The bundle's default role might make a server of an agent.
		return nil, failure.Input.Errorf("bundler has installed nothing on this node, so its name and role are not known; run `bundler-node apply` on it once by hand")
	}
	return &s, nil
}
