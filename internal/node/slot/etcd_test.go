package slot

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// activated returns a lone server that has activated an unhealthy root of the next minor version, and has not rebooted.
func activated(t *testing.T) (g *guest, old, next *version) {
	p := newPublisher(t)
	old, next = p.build("1.34.3"), p.build("1.35.1", unhealthy)
	g = p.flash(t, old)
	g.upgrade(next)
	return g, old, next
}

func TestAFallbackGoesByEtcdAsItWasAtTheReboot(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		atReboot, atFallback int
		want                 string
	}{
		"still alone":                      {1, 1, "days of work"},
		"servers joined before the reboot": {3, 3, "migrated"},
		"a server joined during the trial": {1, 2, "migrated"},
	} {
		for _, byHand := range []bool{false, true} {
			g, old, _ := activated(t)
			g.servers = c.atReboot
			g.setEtcd("days of work")
			must(t, g.start())
			g.servers = c.atFallback
			g.setEtcd("migrated")
			// A second try must not take the migrated data for the old.
			must(t, g.start())
			if byHand {
				ocitest.Must(Rollback(t.Context(), g.Options))
			}
			must(t, g.trial())
			if strings.Contains(g.read(recordFile), `"undo"`) != (c.atFallback == 1) {
				t.Errorf("%s: a root of the first release would act on:\n%s", name, g.read(recordFile))
			}
			g.boot()
			if g.wantSettled(old); g.etcd() != c.want {
				t.Errorf("%s, by hand %v: etcd has %q, want %q", name, byHand, g.etcd(), c.want)
			}
		}
	}
}

func TestTheLoadersFallbackAlsoSparesAClusterThatHasGrown(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	g, old, _ := activated(t)
	must(t, g.start())
	g.servers = 2
	g.setEtcd("shared")
	g.load()
	g.boot()
	if g.wantSettled(old); g.etcd() != "shared" {
		t.Errorf("etcd has %q", g.etcd())
	}
}

func TestRKE2DoesNotStartOnDataThatCannotBeCopied(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	g, old, _ := activated(t)
	g.write(etcddb.File, strings.Repeat("damage", 10_000))
	if err := g.start(); err == nil || !strings.Contains(err.Error(), "RKE2 is not started") {
		t.Fatalf("got %v", err)
	}
	must(t, g.trial())
	g.boot()
	if g.wantSettled(old); len(g.restored) > 0 {
		t.Errorf("etcd went back to %s", g.restored)
	}
}

// lastServer is activated for one of three servers, whose new root has booted and raised the cluster's version of etcd.
func lastServer(t *testing.T) (g *guest, old, next *version) {
	g, old, next = activated(t)
	g.servers = 3
	g.setEtcd("state")
	must(t, g.start())
	g.etcdVersion = "3.6.0"
	g.setEtcd("upgraded")
	return g, old, next
}

func TestTheLastServerDoesNotFallBackOntoAnOlderEtcd(t *testing.T) {
	t.Parallel()
	g, _, next := lastServer(t)
	_, err := Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "etcd has moved on", "--rejoin")
	must(t, g.trial())
	g.boot()
	if g.wantSettled(next); g.etcd() != "upgraded" || !strings.Contains(g.warnings, "this root is kept") {
		t.Errorf("etcd has %q, after %q", g.etcd(), g.warnings)
	}
}

func TestALastServerThatTheLoaderTookBackIsHeldUntilItIsUpgradedAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	g, old, next := lastServer(t)
	g.load()
	for range 2 {
		if err := g.start(); g.running != old || err == nil || !strings.Contains(err.Error(), "upgrade --retry") {
			t.Fatalf("got %v", err)
		}
	}
	// With its etcd down, the old root can take no snapshot.
	old.unhealthy = true
	g.upgrade(next, func(o *Options) { o.Retry = true })
	g.boot()
	if status := g.wantSettled(next); g.etcd() != "upgraded" || ocitest.Must(etcddb.Read(g.dir+status.Running.Snapshot.Path)).Text != "state" {
		t.Errorf("etcd has %q, and the status is %+v", g.etcd(), status)
	}
}

func TestABootstrapDiskThatRejoinsIsToldWhere(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	listed := func(v *version) {
		v.Config.Settings.Cluster = inventory.Inventory{Nodes: []inventory.Node{{Name: "edge", Role: rke2.Server, Bootstrap: true}, {Name: "s2", Role: rke2.Server}}}
	}
	old, next := p.build("1.34.3", listed), p.build("1.35.1", listed)
	g := p.flash(t, old)
	g.write(rke2.TokenFile, "secret")
	g.upgrade(next)
	g.boot()
	g.WayBack = generation.Rejoin
	ocitest.Must(Rollback(t.Context(), g.Options))
	g.boot()
	g.wantSettled(old)
	if _, err := os.Stat(g.dir + etcddb.File); err == nil || len(g.restored) > 0 || !strings.Contains(g.read(host.JoinDropIn), "https://s2:9345") {
		t.Errorf("etcd's data gave %v after %q, and the drop-in is %q", err, g.restored, g.read(host.JoinDropIn))
	}
}
