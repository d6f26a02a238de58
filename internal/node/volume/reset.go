package volume

import (
	"context"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	etcdParent    = layout.DataDir + "/server/db"
	containerdDir = layout.DataDir + "/agent/containerd"
)

// nodeState lists the directories whose content belongs to a node as a member of its cluster.
var nodeState = []string{
	etcdParent + "/etcd", layout.DataDir + "/server/cred", layout.DataDir + "/server/tls", layout.ManifestsDir,
	containerdDir, layout.ImagesDir, "/var/lib/kubelet",
}

// holdsNodeState reports whether a volume at dir would let a node that was reset come back as its old self.
func holdsNodeState(dir string) bool {
	return slices.ContainsFunc(nodeState, func(state string) bool { return rootdir.Within(state, dir) })
}

// outlastsReset reports whether the volume at dir would stay the node's. After a reset, only the root's own are mounted.
func (n *node) outlastsReset(dir string) bool {
	owned, known := n.record.Owned[dir]
	return known && !owned.Adopted && n.isMounted(dir) && ruleFor(n.mounts.Volumes, dir) != nil
}

// Kept returns bootspec.Reset.Volumes for a reset of this node.
func Kept(ctx context.Context, h *host.Host) map[string]bootspec.OwnedVolume {
	n, err := open(ctx, Options{Host: h})
	if err != nil {
		return nil // a reset is one way out of a damaged record, and no volume is mounted then
	}
	kept := map[string]bootspec.OwnedVolume{}
	for dir, owned := range n.record.Owned {
		if n.outlastsReset(dir) {
			kept[dir] = bootspec.OwnedVolume{UUID: owned.UUID, Claim: owned.Claim, Stale: holdsNodeState(dir)}
		}
	}
	return kept
}

// readKept starts the record of a node that has just been reset with the volumes that it has kept.
func (n *node) readKept() error {
	const file = bootspec.DataDir + "/" + bootspec.ResetDone
	if n.file.Exists() || !n.disk.Has(file) {
		return nil
	}
	var kept bootspec.Reset
	err := n.readJSON(file, &kept)
	maps.Copy(n.record.Owned, kept.Volumes)
	return err
}

// SaveKept stores that record, so that it also covers a volume whose drive is missing at the first boot after the reset.
func SaveKept(ctx context.Context, o Options) error { return change(ctx, o, (*node).save) }

// emptyStale deletes RKE2's state from before a reset. The volume's filesystem must be mounted.
func (n *node) emptyStale(dir string) error {
	owned := n.record.Owned[dir]
	if !owned.Stale {
		return nil
	}
	n.Stepf("Emptying the volume at %s, which holds RKE2's state from before the reset", dir)
	if err := n.empty(dataDir(dir)); err != nil {
		return err
	}
	owned.Stale = false
	return n.own(dir, owned)
}
