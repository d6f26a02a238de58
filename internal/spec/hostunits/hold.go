package hostunits

import "github.com/bundler/bundler/internal/spec/rke2"

// StateFile exists once bundler-node has applied a bundle.
const StateFile = "/var/lib/bundler/state/state.json"

// HoldUntilApplied is a drop-in for a tree that lacks something which only apply supplies, such as a secret. It keeps
// RKE2 from starting with the wrong settings.
func HoldUntilApplied(role rke2.Role) File {
	return newFile(UnitDir+"/"+role.Unit()+".d/20-bundler-incomplete.conf",
		"# This tree lacks a site's settings, filled-in templates or secrets. Run `bundler-node apply` to complete it.\n"+
			"[Unit]\nAssertPathExists="+StateFile+"\n")
}
