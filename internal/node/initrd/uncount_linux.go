package initrd

import (
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/uki"
)

// uncountBoot gives a good root back the try that this boot has used, for a failure that no other root would avoid.
// Otherwise a node that waits for somebody to come would meanwhile fall back to its older root.
func uncountBoot(espPath string, entry uki.Entry) error {
	if entry.Standing() == uki.OnTrial || entry.Boots() == 0 {
		return nil
	}
	entry.Left, entry.Done = entry.Left+1, entry.Done-1
	return editESP(espPath, func(esp *fat.Editor) error { return uki.Recount(esp, entry) })
}
