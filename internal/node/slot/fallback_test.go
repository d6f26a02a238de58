package slot

import (
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
)

func TestOnlyTheOldRootsViewBlamesAnUpdateThatReachesNoAPIServer(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	const cutOff, noQuorum = "the API server cannot be reached", "etcd has no quorum"
	for name, c := range map[string]struct {
		// servers is 0 for an agent. before and after say whether the old root has an outage.
		servers       int
		before, after bool
		cause         Cause
		reason        string
	}{
		"an agent during an outage":             {0, true, true, Outage, cutOff},
		"an outage that began after activation": {0, false, true, Outage, cutOff},
		"an outage that ends at the fallback":   {0, true, false, Outage, cutOff},
		"an update that breaks the network":     {0, false, false, Failed, "the old root reached the API server before and after"},
		"a server whose peers are down":         {3, false, true, Outage, noQuorum},
		"a server that has lost its peers":      {3, false, false, Failed, noQuorum},
		"a lone server":                         {1, true, true, Failed, "within 1m0s: cannot read Node"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPublisher(t)
			role := func(v *version) {
				if c.servers == 0 {
					asAgent(v)
				}
			}
			old, next := p.build("1.34.3", role), p.build("1.34.4", role, func(v *version) { v.offline = true })
			g := p.flash(t, old)
			if c.servers > 0 {
				g.servers = c.servers
				g.setEtcd("state")
			}
			g.outage = func() bool { return c.before }
			g.upgrade(next)
			g.boot()
			g.outage = func() bool { return c.after }
			g.boot()
			g.wantSettled(old)
			g.wantFallback(next, c.cause, c.reason)

			g.outage, next.offline = nil, false
			g.boot()
			_, err := g.tryUpgrade(next.update)
			if c.cause == Failed {
				expect.Error(t, err, failure.Input, c.reason, "--retry")
				return
			}
			must(t, err)
			g.boot()
			g.wantSettled(next)
		})
	}
}

func TestALaterBootDoesNotBlameAnUndecidedUpdate(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	old, next := p.build("1.34.3", asAgent), p.build("1.34.4", asAgent, func(v *version) { v.offline = true })
	g := p.flash(t, old)
	g.upgrade(next)
	g.boot()
	must(t, g.start())
	g.wantFallback(next, Undecided, "cannot be reached")
	g.boot()
	g.wantFallback(next, Outage, "cannot be reached")
}

func TestARootGetsMoreTimeIfAnOutageEndsLateInItsTrial(t *testing.T) {
	t.Parallel()
	for readyAfter, kept := range map[time.Duration]bool{90 * time.Second: true, time.Hour: false} {
		p := newPublisher(t)
		old, next := p.build("1.34.3", asAgent), p.build("1.34.4", asAgent, unhealthy)
		g := p.flash(t, old)
		g.upgrade(next)
		must(t, g.start())
		// The trial's clock is a fake one.
		var began time.Time
		g.outage = func() bool {
			if began.IsZero() {
				began = time.Now()
			}
			next.unhealthy = time.Since(began) < readyAfter
			return time.Since(began) < 55*time.Second
		}
		must(t, g.trial())
		g.outage = nil
		if g.boot(); kept {
			g.wantSettled(next)
		} else {
			g.wantFallback(next, Failed, "is not Ready")
		}
	}
}
