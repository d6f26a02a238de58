package rollout

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/pkg/store"
)

// Target is the bundle or update that a node is to run, and the site file to run it with.
type Target struct {
	// Digest is empty if the image holds only site files, until the node's status shows which bundle it keeps.
	Digest store.Digest
	// Root is the hash of an update's root filesystem. It is empty for a bundle.
	Root store.Digest
	// Site is set from the node's status. It is nil if the node is to keep the site file that it has.
	Site *site.Summary
	// renewal means that Digest is the bundle which the node runs, and that Program is given only the site file.
	renewal bool
}

func (t Target) String() string {
	switch {
	case t.Site == nil:
		return t.Digest.Short()
	case t.renewal:
		return fmt.Sprintf("revision %d of site %s", t.Site.Revision, t.Site.Name)
	}
	return fmt.Sprintf("%s with revision %d of site %s", t.Digest.Short(), t.Site.Revision, t.Site.Name)
}

// hasRoot reports whether the node reaches the target by booting another root, and not by a switch of generations.
func (t Target) hasRoot() bool { return t.Root != "" }

// isRoot compares hashes, because a root that was flashed has no update digest.
func (t Target) isRoot(root *slot.Root) bool { return root != nil && root.Hash == t.Root }

func (t Target) isRootWithSite(root *slot.Root) bool {
	return t.isRoot(root) && t.takes(digestOfSite(root.Site))
}

func (t Target) takes(siteFile store.Digest) bool { return t.Site == nil || t.Site.Digest == siteFile }

func (t Target) isGeneration(g *generation.Summary) bool {
	return g != nil && g.Digest == t.Digest && t.takes(g.SiteDigest)
}

// status is the output of `status --json`. On a disk it comes from the running root's bundler-node, which may be older.
type status struct {
	generation.Status
	Disk *slot.Status
	// Addons is nil for an older disk, whose `health` also lacks --json and --since-switch.
	Addons json.RawMessage `json:"addons"`
}

// runs reports whether the node runs the target, with no other switch pending or interrupted.
func (s *status) runs(t Target) bool {
	if t.hasRoot() {
		return t.isRootWithSite(&s.Disk.Running) && s.Disk.Pending == nil
	}
	return t.isGeneration(&s.Summary) && s.Interrupted == nil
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
	case n.Target.hasRoot() && s.Disk == nil:
		return nil, failure.Input.Errorf("this disk's status does not say what its slots hold; run `bundler-node status` on it, and fix what it warns about")
	case !n.Target.hasRoot() && s.Digest == "":
		// Applying with the bundle's default role could turn an agent into a server.
		return nil, failure.Input.Errorf("bundler has installed nothing on this node, so its name and role are not known; run `bundler-node apply` on it once by hand")
	}
	// A disk also lists its staged root as Staged, with no number. That is no generation to switch to.
	if s.Disk != nil && s.Staged != nil && s.Staged.Generation == 0 {
		s.Staged = nil
	}
	return &s, n.aim(&s)
}
