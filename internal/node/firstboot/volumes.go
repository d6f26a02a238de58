package firstboot

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/volume"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
)

func (m *machine) volumeOptions() volume.Options {
	return volume.Options{Host: m.Host, Stepf: m.Stepf, Warnf: m.Warnf}
}

// mountVolumes reports whether all volumes are mounted. At boot, bundler-volumes.service has tried already.
func (m *machine) mountVolumes(ctx context.Context) bool {
	if !m.AtBoot && m.Host.Live() {
		if err := volume.Mount(ctx, m.volumeOptions()); err != nil {
			m.Warnf("%v", err)
		}
	}
	m.noVolume = volume.Ready(ctx, m.Host)
	return m.noVolume == nil
}

// checkVolumes holds RKE2 back while a volume is missing, so that it neither fills the system drive nor misses its data.
func (m *machine) checkVolumes() error {
	if m.noVolume == nil {
		return nil
	}
	return fmt.Errorf("RKE2 is not started, since %w\nonce that is put right, run `bundler-node first-boot` or reboot", m.noVolume)
}

// lostFiles reports whether a volume that has been replaced held files of the bundle, or secrets.
func (m *machine) lostFiles(ctx context.Context) bool {
	dirs := volume.Replaced(ctx, m.Host)
	return rootdir.Within(layout.ManifestsDir, dirs...) ||
		slices.ContainsFunc(m.Bundle.Entries, func(e bundle.Entry) bool { return rootdir.Within(e.Path, dirs...) }) ||
		slices.ContainsFunc(m.Bundle.Secrets, func(s secretspec.Secret) bool { return rootdir.Within(s.Path, dirs...) })
}

func (m *machine) finishVolumes(ctx context.Context) error {
	return volume.Refilled(ctx, m.volumeOptions())
}
