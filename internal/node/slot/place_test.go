package slot

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnUpdateChangesADisksPlaceOnlyWithReconfigure(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for want, edit := range map[string]func(*version){
		"the profile name": func(v *version) { v.Config.Name, v.Config.Settings.Name = "core", "core" },
		"the cluster domain": func(v *version) {
			v.Config.Settings.RKE2.Config = map[rke2.Role]rke2.Config{rke2.Server: {"cluster-domain": rke2.Scalar("edge.local")}}
		},
		"the join address": func(v *version) {
			v.Config.DropIns = []update.DropIn{{Path: rke2.ConfigFile + ".d/join.yaml", Text: "server: https://s9:9345"}}
		},
	} {
		p := newPublisher(t)
		v1, v2 := p.build("1.34.3"), p.build("1.34.4", edit)
		g := p.flash(t, v1)
		before := g.state()
		_, err := g.tryUpgrade(v2.update)
		expect.Error(t, err, failure.Input, want, "--reconfigure")
		if g.state() != before {
			t.Errorf("the node changed, though %v", err)
		}
		g.upgrade(v2, stageOnly, func(o *Options) { o.Reconfigure = true })
		ocitest.Must(Activate(t.Context(), g.Options))
		g.boot()
		g.wantSettled(v2)
		ocitest.Must(Rollback(t.Context(), g.Options))
		g.boot()
		g.wantSettled(v1)
	}
}

func TestAnEditOfADisksConfigIsSavedOrStopsTheChangeOfRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2, v3 := p.build("1.34.3"), p.build("1.34.4"), p.build("1.34.5")
	g := p.flash(t, v1)
	g.upgrade(v2)
	g.write(rke2.ConfigFile, "debug: true")
	g.boot()
	_, saved, _ := strings.Cut(g.warnings, "saved as ")
	if g.read(strings.TrimSpace(saved)) != "debug: true" {
		t.Errorf("the boot said %q", g.warnings)
	}
	g.write(rke2.ConfigFile, "token: hunter2")
	_, err := g.tryUpgrade(v3.update)
	expect.Error(t, err, failure.Input, "sets token")
	_, err = Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "sets token")
}

func TestAnUpdateLowersAChartOnlyWithAllowOlder(t *testing.T) {
	t.Parallel()
	const state = "/var/lib/bundler/state/state.json"
	p := newPublisher(t)
	v1 := p.build("1.34.3", func(v *version) { v.addon = "good" })
	v2 := p.build("1.34.3", func(v *version) { v.Config.Charts = map[string]string{"app": "shop 1.9.0"} })
	g := p.flash(t, v1)
	g.write(state, strings.Replace(g.read(state), `"app": {}`, `"app": {"chart": "shop 1.10.0"}`, 1))
	_, err := g.tryUpgrade(v2.update)
	expect.Error(t, err, failure.Input, "app from 1.10.0 to 1.9.0", "--allow-older")
	g.upgrade(v2, stageOnly, allowOlder)
	g.upgrade(v2)
}
