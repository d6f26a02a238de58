package slot

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/node/host"
)

// RecordFile changes whenever Moves does.
const RecordFile = recordFile

// Moves is the part of Status that is about a change of root.
type Moves struct {
	OnTrial  bool
	Pending  *Root
	Fallback *Fallback
}

// ReadMoves is much cheaper than ReadStatus, which reads every kernel image on the ESP. It takes the record as it is,
// which first boot has reconciled with the root that booted.
func ReadMoves(ctx context.Context, h *host.Host) (Moves, error) {
	m, err := openMachine(ctx, Options{Host: h, DryRun: true})
	if errors.Is(err, errNotBooted) {
		return Moves{}, nil
	}
	if err == nil {
		err = m.readRecord()
	}
	if err != nil {
		return Moves{}, err
	}
	onTrial := m.Move != nil && m.Move.To.is(m.booted.Root) && !m.Move.Back
	return Moves{OnTrial: onTrial, Pending: m.pending(), Fallback: m.Fallback}, nil
}
