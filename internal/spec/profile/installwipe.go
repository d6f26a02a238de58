package profile

import (
	"slices"
	"strings"
)

// CheckInstaller refuses an installer that could erase a disk which nobody singled out.
//
// A medium that is left in a machine applies its rule again once the system disk has died. Only a whole serial
// number stays with one disk then: kernel names and PCI addresses move to another, and a data disk may share the rest.
func (p *Profile) CheckInstaller() error {
	if p.OS == nil {
		return nil
	}
	rule := p.OS.Install
	isPattern := func(serial string) bool { return strings.Contains(serial, "*") }
	identifies := len(rule.Serials) > 0 && !slices.ContainsFunc(rule.Serials, isPattern)
	if identifies || !rule.WipeData && !rule.WipeNode {
		return nil
	}
	return p.Refuse("gives an installer that could erase the wrong disk", Finding{
		Name: "disk/wipe",
		Message: "os.install.wipe is set, and the rule does not identify the disk, so a medium that is left in the machine would erase another disk " +
			"once the system disk fails; list each disk's whole serial number, without *, in os.install.serial, or remove wipe and install on empty disks",
	})
}
