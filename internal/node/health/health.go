// Package health says whether a node, and on a server each add-on, runs what the active bundle says.
package health

import (
	"context"
	"errors"
	"time"

	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
)

// Options are those of Check.
type Options struct {
	// Wait is how long to keep looking while anything is wrong.
	Wait time.Duration
	// SinceSwitch excuses the add-ons that were not known to be well before the node's last switch.
	SinceSwitch bool
}

// Report is the outcome of the last look.
type Report struct {
	Healthy bool `json:"healthy"`
	// Problem is what is wrong with the node itself, or what keeps it from seeing the add-ons.
	Problem string `json:"problem,omitempty"`
	generation.AddonsHealth
}

// Err returns all that is wrong, or nil for a healthy node.
func (r Report) Err() error {
	if r.Problem != "" {
		return errors.Join(errors.New(r.Problem), r.AddonsHealth.Err())
	}
	return r.AddonsHealth.Err()
}

// Check looks until the node is healthy or the wait is over, and at least once.
func Check(ctx context.Context, h *host.Host, o Options) (report Report) {
	err := slot.Await(ctx, o.Wait, func(ctx context.Context) error {
		report = Report{AddonsHealth: generation.AddonsHealth{Addons: []generation.AddonHealth{}}}
		err := slot.Healthy(ctx, h)
		if err == nil || errors.Is(err, slot.ErrOnTrial) {
			var unseen error
			report.AddonsHealth, unseen = generation.CheckAddons(ctx, h, o.SinceSwitch)
			err = errors.Join(err, unseen)
		}
		if err != nil {
			report.Problem = err.Error()
		}
		return report.Err()
	})
	report.Healthy = err == nil
	return report
}
