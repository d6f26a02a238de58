package chart

import (
	"context"
	"errors"
	"testing"
)

func TestARunStopsAfterARunawayOrACancellation(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := release(nil)
	r.Run = NewRun(ctx)
	harmless := meteredChart(t, "")
	must(harmless.Render(r))
	_, first := meteredChart(t, `{{ until 1000000000 }}`).Render(r)
	if _, err := harmless.Render(r); !errors.Is(first, ErrEndless) || !errors.Is(err, first) {
		t.Errorf("got %v after %v", err, first)
	}
	r.Run = NewRun(ctx)
	cancel()
	if _, err := harmless.Render(r); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
