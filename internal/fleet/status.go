package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/failure"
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

// status is the part of `status --json` that the steps read. On a disk, the program that prints it is of an earlier version.
type status struct {
	generation
	Staged, Interrupted generation
	Disk                *struct {
		Running, Staged, Pending root
		Fallback                 struct {
			From   root
			Reason string
		}
	}
}

type generation struct{ Digest store.Digest }

type root struct{ Root, Update store.Digest }

// is goes by the hash for a root that was flashed, and so came from no update.
func (r root) is(t Target) bool {
	return r.Update == t.Digest || r.Update == "" && r.Root == t.Root
}

func (s *status) runs(t Target) bool {
	if t.onDisk() {
		return s.Disk.Running.is(t)
	}
	return s.Digest == t.Digest && s.Interrupted.Digest == ""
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
		return nil, failure.Input.Errorf("this disk was built before disks could be upgraded; flash it anew")
	case !n.Target.onDisk() && s.Digest == "":
		// The bundle's default role might make a server of an agent.
		return nil, failure.Input.Errorf("bundler has installed nothing on this node, so its name and role are not known; run `bundler-node apply` on it once by hand")
	}
	return &s, nil
}
