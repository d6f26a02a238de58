package profile

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// MisspeltSetting returns a finding if name is not an RKE2 setting but is close to one. RKE2 would ignore it.
func MisspeltSetting(name string) (f Finding, misspelt bool) {
	known := rke2.KnownKeys()
	near := words.Nearest(name, known)
	// cluster-init is no typo, but a K3s setting that guides copy. RKE2 does the same by default, so it is harmless.
	if near == "" || slices.Contains(known, name) || name == "cluster-init" {
		return Finding{}, false
	}
	return Finding{Name: "setting/" + name, Message: fmt.Sprintf("RKE2 would ignore %.80q, which is not a setting that bundler knows; did you mean %q?", name, near)}, true
}

// refuseAt reports a finding at its place in the profile, unless the profile waives it.
func (p *Profile) refuseAt(v value, f Finding) {
	if !p.Waives(f) {
		v.Refuse(f.Name, fmt.Sprintf("%s (to accept this, add to the profile's waive: %s)", f.Message, f.Name))
	}
}

// checkDisabledAddons refuses an add-on that is named in RKE2's disable setting. RKE2 matches that against manifest
// file names, so it would remove the profile's add-on like one of its own.
func (p *Profile) checkDisabledAddons(config value) {
	for _, key := range []string{"disable", "disable+"} {
		for _, a := range p.Addons {
			if slices.Contains(p.RKE2.Config[key].Fields(), a.Name) {
				p.refuseAt(config.Get(key), Finding{
					Name: "disable/" + a.Name,
					Message: fmt.Sprintf("RKE2 would uninstall the add-on %s and delete its file, which servers then report as drift for ever; "+
						"remove the name here, and use `state: absent` if the add-on is to go", a.Name),
				})
			}
		}
	}
}
