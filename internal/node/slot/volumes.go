package slot

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/node/volume"
)

// checkVolumes refuses an update that could not mount its volumes, or that would hide data.
func (m *machine) checkVolumes(ctx context.Context, p *update.Platform) error {
	return volume.CheckUpdate(ctx, volume.Options{Host: m.Host, Warnf: m.Warnf}, p.Volumes)
}
