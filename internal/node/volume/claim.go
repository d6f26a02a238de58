package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

// claim says whose a volume is.
type claim struct {
	Version int `json:"version"`
	// Claim is as in the owner's record.
	Claim string `json:"claim"`
	// Released means that the owner was about to be reset, which deletes its record.
	Released bool `json:"released,omitempty"`
}

func claimFile(dir string) string { return top(dir) + "/claim.json" }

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

// renewClaim checks that no other node has adopted a volume that the record lists, and completes an adoption by this one.
func (n *node) renewClaim(dir string, volume found) error {
	owned := n.record.Owned[dir]
	var have claim
	// A claim that damage has destroyed is written again, since the UUID is the right one.
	if err := n.readJSON(claimFile(dir), &have); err == nil && have.Claim != owned.Claim && !owned.Adopted {
		return fmt.Errorf("another node has used %s since this one did; %s", volume.Device, volume.adoptOrErase(dir))
	}
	if !n.disk.Has(dataDir(dir)) {
		return fmt.Errorf("%s has lost its directory data; mount it by hand and look in lost+found, or give it up with `bundler-node volumes erase %[1]s`", volume.Device)
	}
	if want := (claim{Version: bootspec.Version, Claim: owned.Claim}); have != want {
		if err := n.writeJSON(claimFile(dir), want); err != nil {
			return err
		}
	}
	owned.Adopted = false
	return n.own(dir, owned)
}

// Release prepares the mounted volumes for a reset, after which the node takes them again, though it has no record of
// them. If no reset follows, the next boot undoes this.
func Release(ctx context.Context, o Options) error {
	if n, err := open(ctx, o); err != nil || len(n.record.Owned) == 0 {
		return nil //nolint:nilerr // a reset is one way out of a damaged record, and no volume is mounted then
	}
	return change(ctx, o, func(n *node) error {
		for _, dir := range n.ownedPaths() {
			// After the reset, the node looks only for the volumes that its root lists.
			if !n.isMounted(dir) || ruleFor(n.mounts.Volumes, dir) == nil {
				continue
			}
			if err := n.writeJSON(claimFile(dir), claim{Version: bootspec.Version, Claim: n.record.Owned[dir].Claim, Released: true}); err != nil {
				return fmt.Errorf("the volume at %s cannot be prepared for the reset: %w", dir, err)
			}
		}
		return nil
	})
}

// takeReleased adds to the record each volume for dirs that Release has marked, and reports whether there was any.
func (n *node) takeReleased(dirs []string, all []found) (taken bool) {
	for _, dir := range dirs {
		if _, known := n.record.Owned[dir]; known {
			continue
		}
		released := where(all, func(f found) bool { return f.holds == otherVolume && f.isFor(dir) && n.isReleased(dir, f) })
		if len(released) != 1 {
			continue
		}
		if err := n.takeBack(dir, released[0]); err != nil {
			n.Warnf("%s was not taken back after the reset: %v", released[0].Device, err)
			continue
		}
		taken = true
	}
	return taken
}

// withVolume calls do while the volume's filesystem is mounted at top(dir).
func (n *node) withVolume(dir string, volume found, readOnly bool, do func(claim) error) error {
	device, err := n.unlock(dir, volume)
	if err != nil {
		return err
	}
	if err := n.mountTop(dir, device, readOnly); err != nil {
		return errors.Join(err, n.lock(dir))
	}
	var have claim
	if err = n.readJSON(claimFile(dir), &have); err == nil {
		err = do(have)
	}
	return errors.Join(err, n.close(dir))
}

func (n *node) isReleased(dir string, volume found) (released bool) {
	// A volume that cannot be opened is reported as another node's.
	_ = n.withVolume(dir, volume, true, func(have claim) error {
		released = have.Released
		return nil
	})
	return released
}

// takeBack leaves the claim released, so that the next boot starts again if this is interrupted.
func (n *node) takeBack(dir string, volume found) error {
	return n.withVolume(dir, volume, false, func(have claim) error {
		if holdsNodeState(dir) {
			n.Stepf("Emptying the volume at %s, which holds RKE2's state from before the reset", dir)
			if err := n.empty(dataDir(dir)); err != nil {
				return err
			}
		}
		return n.own(dir, bootspec.OwnedVolume{UUID: volume.uuid, Claim: have.Claim})
	})
}
