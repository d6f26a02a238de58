package node

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/host"
)

// Apply verifies a bundle, stages it and switches to it.
func Apply(context.Context, *bundle.Bundle, Options) (Plan, error) {
	return Plan{}, errors.ErrUnsupported
}

// Activate switches to the staged generation, or finishes an interrupted switch.
func Activate(context.Context, Options) (Plan, error) { return Plan{}, errors.ErrUnsupported }

// Rollback switches to the previous generation.
func Rollback(context.Context, Options) (Plan, error) { return Plan{}, errors.ErrUnsupported }

// ReadStatus reports what a node runs.
func ReadStatus(context.Context, *host.Host) (Status, error) { return Status{}, errors.ErrUnsupported }
