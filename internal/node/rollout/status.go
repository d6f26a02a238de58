package rollout

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/pkg/store"
)

// Target is the bundle or update that a node is to run.
type Target struct {
	Digest store.Digest
	// Root is the hash of an update's root filesystem. It is empty for a bundle.
	Root store.Digest
}

func (t Target) onDisk() bool { return t.Root != "" }

// isRoot compares hashes, because a root that was flashed has no update digest.
func (t Target) isRoot(root *slot.Root) bool { return root != nil && root.Hash == t.Root }

func (t Target) isBundle(g *generation.Summary) bool { return g != nil && g.Digest == t.Digest }

// status is the output of `status --json`. On a disk it comes from the running root's bundler-node, which may be older.
type status struct {
	generation.Status
	Disk *slot.Status
	// Addons is nil for an older disk, whose `health` also lacks --json and --since-switch.
	Addons json.RawMessage `json:"addons"`
}

// runs reports whether the node runs the target, with no other switch pending or interrupted.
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
	if err := json.Unmarshal(printed, &s); err != nil {
		return nil, fmt.Errorf("cannot read the node's status: %w", err)
	}
	switch {
	case n.Target.onDisk() && s.Disk == nil:
		return nil, failure.Input.Errorf("this disk's status does not say what its slots hold; run `bundler-node status` on it, and fix what it warns about")
	case !n.Target.onDisk() && s.Digest == "":
		// Applying with the bundle's default role could turn an agent into a server.
		return nil, failure.Input.Errorf("bundler has installed nothing on this node, so its name and role are not known; run `bundler-node apply` on it once by hand")
	}
	return &s, nil
}
