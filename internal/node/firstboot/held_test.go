package firstboot

import (
	"context"
	"errors"
	"testing"

	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestANodeThatAChangeOfRootHoldsBackHasItsAddress(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), agent, macOther)
	g.boot()
	held := errors.New("RKE2 is not started")
	g.Arrive = func(context.Context) error { return held }
	if _, err := g.try(t.Context()); !errors.Is(err, held) {
		t.Fatal(err)
	}
	g.want(networkdFile, "Address=192.0.2.20/24")
	g.wantNone(bootspec.ReadyFile)
}
