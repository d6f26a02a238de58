package generation

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/format/rootdir"
)

// FinishInterrupted is Activate for a unit that runs before RKE2 starts. It returns
// nil at once if no switch was cut short, or if the run that began it is still at work.
func FinishInterrupted(ctx context.Context, o Options) (*Plan, error) {
	if s, _, err := readState(rootdir.OpenChroot(o.Host.Root)); err != nil || s.Switch == nil || OnDisk(o.Host) {
		return nil, err
	}
	o.NoStart = true
	plan, err := Activate(ctx, o)
	if errors.Is(err, errBusy) {
		return nil, nil
	}
	return &plan, err
}
