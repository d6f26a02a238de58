package volume

import (
	"fmt"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// claim says whose a volume is.
type claim struct {
	Version int `json:"version"`
	// Claim is as in the owner's record.
	Claim string `json:"claim"`
}

func claimFile(dir string) string { return top(dir) + "/claim.json" }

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
