package slot

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/volume"
)

// checkVolumes refuses an update that could not mount its volumes, or that would hide data.
func (m *machine) checkVolumes(ctx context.Context, p *update.Platform) error {
	// Only an update from the first release does not list its drop-ins.
	if p.DropIns == nil {
		volumes, _ := volume.List(ctx, m.Host) // CheckUpdate reports the error
		for _, v := range volumes {
			if v.UUID != "" {
				return failure.Input.Errorf("the update is from bundler's first release, which mounts no volumes, so RKE2 would start without its data at %s; build it again with this release", v.Path)
			}
		}
	}
	return volume.CheckUpdate(ctx, volume.Options{Host: m.Host, Warnf: m.Warnf}, p.Volumes)
}
