package chart

import (
	"cmp"
	"context"
	"errors"
)

// Run is shared by the renders of one add-on. It stops them all once its context is done or one of them has run away,
// so that the budget is spent only once. A nil Run stops nothing. It is not safe for concurrent use.
type Run struct {
	ctx     context.Context
	runaway error
}

// NewRun returns a Run that lasts as long as ctx.
func NewRun(ctx context.Context) *Run { return &Run{ctx: ctx} }

// Err returns why the renders were stopped, if they were.
func (r *Run) Err() error {
	if r == nil {
		return nil
	}
	return cmp.Or(r.ctx.Err(), r.runaway)
}

func (r *Run) context() context.Context {
	if r == nil {
		return context.Background()
	}
	return r.ctx
}

// note returns the error of a render, and remembers it if the chart ran away.
func (r *Run) note(err error) error {
	if r != nil && errors.Is(err, ErrEndless) {
		r.runaway = err
	}
	return err
}
