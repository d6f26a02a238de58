// Package health checks that a node, and on a server each add-on, runs what the active bundle specifies.
package health

import (
	"context"
	"errors"
	"time"

	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
)

// Options configure Check.
type Options struct {
	// Wait is how long to keep checking while anything is wrong.
	Wait time.Duration
	// SinceSwitch excuses the add-ons that were not known to be healthy before the node's last switch.
	SinceSwitch bool
}

// Report is the result of the last check.
type Report struct {
	Healthy bool `json:"healthy"`
	// Problem is what is wrong with the node itself, or why the add-ons could not be checked.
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

// Check checks at least once, and repeats until the node is healthy or the wait is over.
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
			if !h.RunsAPIServer() {
				report.Problem += "\nthis server runs no API server, and is healthy only once a server with one has joined"
			}
		}
		return report.Err()
	})
	report.Healthy = err == nil
	return report
}
