package upstream

import (
	"github.com/bundler/bundler/internal/profile"
)

// Satisfy publishes the release, packages and CNI plugins that a profile names,
// with payload bytes in each image archive. The profile must give its version in full.
func (s Site) Satisfy(prof *profile.Profile, payload int64) error {
	tag := prof.RKE2.Version.String()
	if err := s.Release(Release{Tag: tag, Arches: prof.Arch, Payload: payload}); err != nil {
		return err
	}
	if rpm := prof.RPM; rpm != nil {
		if _, err := s.Packages(Packages{Tags: []string{tag}, Arches: prof.Arch, OS: rpm.OS, Channel: rpm.Channel}); err != nil {
			return err
		}
	}
	if prof.CNIPlugins == nil {
		return nil
	}
	for _, version := range append([]string{prof.CNIPlugins.Version}, prof.CNIPlugins.Keep...) {
		for _, arch := range prof.Arch {
			if err := s.CNIPlugins(version, arch, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
