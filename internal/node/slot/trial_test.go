package slot

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/etcddb"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// atRestOnFirst is the entries of a node that has only the root that it was flashed with.
const atRestOnFirst = "bundler-0.efi bundler-1+3-1000.efi"

func TestARootThatFailsItsTrialIsGivenUpAndSaysWhy(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for reason, fail := range map[string]func(*guest, *version){
		"not healthy within 1m0s: the Node edge is not Ready: no CNI": func(g *guest, v *version) { v.unhealthy = true; g.boot() },
		"first boot failed: no token": func(g *guest, _ *version) {
			g.write("/run/bundler/notice.issue", "bundler: no token\n\n")
			g.boot()
			g.write("/run/bundler/notice.issue", "")
		},
		"the root in bundler-root-b is damaged": func(g *guest, _ *version) { g.damage(bootspec.RootB, 0) },
		// A block that the boot does not read.
		"bundler-root-b is damaged":       func(g *guest, _ *version) { g.damage(bootspec.RootB, 9*bootspec.BlockSize); g.boot() },
		"did not boot in 2 tries":         func(g *guest, _ *version) { g.load(); g.load() },
		"restarted before it was healthy": func(g *guest, _ *version) { must(g.t, errors.Join(g.start(), g.start())) },
		"rolled back by hand": func(g *guest, _ *version) {
			must(g.t, g.start())
			ocitest.Must(Rollback(g.t.Context(), g.Options))
			must(g.t, g.trial())
		},
	} {
		t.Run(reason, func(t *testing.T) {
			p := newPublisher(t)
			v1, v2 := p.build("1.34.3"), p.build("1.34.4")
			g := p.flash(t, v1)
			g.upgrade(v2, stageOnly)
			g.upgrade(v2)
			fail(g, v2)
			g.boot()
			if f := g.wantSettled(v1).Fallback; f == nil || !f.From.is(v2.Config.Root) || !strings.Contains(f.Reason, reason) || g.entries() != atRestOnFirst {
				t.Fatalf("the entries are %s, and the fallback is %+v", g.entries(), f)
			}
			_, err := g.tryUpgrade(v2.update)
			expect.Error(t, err, failure.Input, reason, "--retry")

			v2.unhealthy = false
			g.upgrade(v2, func(o *Options) { o.Retry = true })
			g.boot()
			if f := g.wantSettled(v2).Fallback; f != nil {
				t.Errorf("a good root still reports %+v", f)
			}
		})
	}
}

func TestATrialFailsOnlyForAnAddonThatWasWellBeforeOrIsNew(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for _, c := range []struct {
		before, after string
		kept          bool
	}{{"good", "better", true}, {"good", "bad", false}, {"", "bad", false}, {"bad", "bad-still", true}} {
		p := newPublisher(t)
		v1, v2 := p.build("1.34.3", func(v *version) { v.addon = c.before }), p.build("1.34.3", func(v *version) { v.addon = c.after })
		g := p.flash(t, v1)
		g.upgrade(v2)
		g.boot()
		g.boot()
		if c.kept {
			g.wantSettled(v2)
			plan, err := Rollback(t.Context(), Options{Host: g.Host, DryRun: true})
			if want := []generation.AddonChange{{Name: "app", Action: generation.Changed}}; err != nil || !slices.Equal(plan.Addons, want) {
				t.Errorf("%+v: going back would do %v, %v", c, plan.Addons, err)
			}
		} else if f := g.wantSettled(v1).Fallback; f == nil || !strings.Contains(f.Reason, "add-on app: Addon kube-system/app") {
			t.Errorf("%+v: the fallback is %+v", c, f)
		}
	}
}

func TestWithNoRecordOfTheAddonsATrialJudgesThoseThatChanged(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for after, kept := range map[string]bool{"bad": true, "bad-too": false, "good": true} {
		p := newPublisher(t)
		v1, v2 := p.build("1.34.3", func(v *version) { v.addon = "bad" }), p.build("1.34.3", func(v *version) { v.addon = after })
		g := p.flash(t, v1)
		g.upgrade(v2)
		must(t, os.Remove(g.dir+"/var/lib/bundler/addons-before.json"))
		g.boot()
		g.boot()
		g.wantSettled(map[bool]*version{true: v2, false: v1}[kept])
	}
}

func TestOnePowerCutDoesNotEndATrial(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.4")
	g := p.flash(t, v1)
	g.upgrade(v2)
	must(t, g.start())
	g.boot()
	g.wantSettled(v2)
}

func TestAFallbackFromTheNextMinorRestoresEtcdOnlyOnALoneServer(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for servers, want := range map[int]string{1: "state", 3: "migrated"} {
		p := newPublisher(t)
		v1, v2 := p.build("1.34.3"), p.build("1.35.1", unhealthy)
		g := p.flash(t, v1)
		g.servers = servers
		g.setEtcd("state")
		if plan := g.upgrade(v2); !plan.Snapshot || ocitest.Must(etcddb.Read(g.dir+plan.To.Snapshot.Path)).Text != "state" {
			t.Fatalf("the plan is %+v", plan)
		}
		g.boot()
		g.setEtcd("migrated")
		g.boot()
		if f := g.wantSettled(v1).Fallback; g.etcd() != want || (f.Restored != "") != (servers == 1) {
			t.Errorf("with %d servers, etcd is %q after %+v", servers, g.etcd(), f)
		}
	}
}

func TestARootThatNeverStartedLeavesEtcdAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.35.1")
	g := p.flash(t, v1)
	g.upgrade(v2)
	g.damage(bootspec.RootB, 0)
	g.boot()
	if g.wantSettled(v1); len(g.restored) > 0 {
		t.Errorf("etcd went back to %s", g.restored)
	}
}

func TestARootWhoseFirstBootFailsLeavesEtcdAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	for name, firstBoot := range map[string]func(*guest){
		"it never runs": func(*guest) {},
		"it cannot record that RKE2 starts": func(g *guest) {
			g.before(func(string) error { return errCut })
			defer g.before(nil)
			expect.Error(t, Arrive(t.Context(), g.Options), errCut, "RKE2 is not started")
		},
	} {
		p := newPublisher(t)
		v1, v2 := p.build("1.34.3"), p.build("1.35.1", unhealthy)
		g := p.flash(t, v1)
		g.upgrade(v2)
		g.setEtcd("later")
		g.load()
		g.unpack(v2, "")
		firstBoot(g)
		must(t, g.trial())
		g.boot()
		if f := g.wantSettled(v1).Fallback; f == nil || g.etcd() != "later" {
			t.Errorf("if %s, etcd is %q after %+v", name, g.etcd(), f)
		}
	}
}

func TestNoSnapshotMeansNoNextMinor(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", unhealthy), p.build("1.35.1")
	g := p.flash(t, v1)
	if _, err := g.tryUpgrade(v2.update); err == nil || !strings.Contains(err.Error(), "no way back without a snapshot") || g.entries() != atRestOnFirst {
		t.Errorf("the entries are %s, after %v", g.entries(), err)
	}
}

func TestRollback(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes the whole node around each refusal")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.35.1")
	g := p.flash(t, v1)
	refused := func(kind error, text string) {
		t.Helper()
		before := g.state()
		_, err := Rollback(t.Context(), g.Options)
		expect.Error(t, err, kind, text)
		if g.state() != before {
			t.Errorf("the node changed, though %v", err)
		}
	}
	refused(failure.Input, "keeps no root older")

	g.upgrade(v2)
	if plan := ocitest.Must(Rollback(t.Context(), g.Options)); plan.State != Good || g.wantSettled(v1).Staged == nil {
		t.Errorf("taking back an activation gave %+v", plan)
	}
	ocitest.Must(Activate(t.Context(), g.Options))
	g.boot()
	g.setEtcd("migrated")
	snapshot := g.status().Running.Snapshot.Path

	refused(failure.Input, "--restore-etcd on one of them")
	g.WayBack = generation.Rejoin
	refused(failure.Input, "knows of none")
	g.WayBack = generation.RestoreEtcd
	must(t, os.Rename(g.dir+snapshot, g.dir+"/away"))
	refused(failure.Input, "missing or empty")
	must(t, os.Rename(g.dir+"/away", g.dir+snapshot))
	g.damage(bootspec.RootA, 0)
	refused(failure.Verification, "bundler-root-a is damaged")
	ocitest.Must(g.open(bootspec.RootA).Write(v1.Root))

	for range 2 {
		if plan := ocitest.Must(Rollback(t.Context(), g.Options)); !plan.To.is(v1.Config.Root) || plan.State != Pending {
			t.Fatalf("the plan is %+v", plan)
		}
	}
	g.WayBack = ""
	_, err := g.tryUpgrade(v2.update)
	expect.Error(t, err, failure.Input, "reboot it first")
	g.boot()
	if g.wantSettled(v1); g.etcd() != "state" || len(g.restored) != 1 {
		t.Errorf("etcd is %q, after %q", g.etcd(), g.restored)
	}
	refused(failure.Input, "keeps no root older")
	g.upgrade(v2)
	g.boot()
	g.wantSettled(v2)
}

var errCut = errors.New("the power is gone")

// Each story is cut before each of its changes in turn. The node must then boot, and the story must run to its end.
func TestPowerLossAtAnyStep(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2, good, bad := p.build("1.34.3"), p.build("1.34.4"), p.build("1.35.1"), p.build("1.35.2", unhealthy)
	upgrade := func(v *version, changes ...func(*Options)) func(*guest) error {
		return func(g *guest) error {
			if g.status().Fallback != nil {
				return nil
			}
			_, err := g.tryUpgrade(v.update, changes...)
			return err
		}
	}
	// Whatever runs the next minor version changes etcd.
	boot := func(g *guest) error {
		err := g.tryBoot()
		if err == nil && g.running != v2 {
			g.setEtcd("migrated")
		}
		return err
	}
	rollback := func(g *guest) (err error) {
		if g.running != v2 {
			o := g.Options
			restoreEtcd(&o)
			_, err = Rollback(t.Context(), o)
		}
		return err
	}
	for name, c := range map[string]struct {
		before, story []func(*guest) error
		end           *version
		etcd          string
	}{
		"upgrade":  {nil, []func(*guest) error{upgrade(good, stageOnly), upgrade(good), boot}, good, "migrated"},
		"fallback": {nil, []func(*guest) error{upgrade(bad), boot, boot}, v2, "state"},
		"rollback": {[]func(*guest) error{upgrade(good), boot}, []func(*guest) error{rollback, boot}, v2, "state"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for steps, cut := 0, true; cut; steps++ {
				g := p.flash(t, v1)
				tell := func(story ...func(*guest) error) error {
					for _, step := range story {
						if err := step(g); err != nil || cut {
							return err
						}
					}
					return nil
				}
				cut = false
				must(t, errors.Join(tell(upgrade(v2), boot), tell(c.before...)))
				left := steps
				g.before(func(string) error {
					if left--; left < 0 {
						cut = true
						return errCut
					}
					return nil
				})
				if err := tell(c.story...); err != nil && !cut {
					t.Fatal(err)
				}
				if wasCut := cut; wasCut {
					g.before(nil)
					cut = false
					must(t, errors.Join(tell(boot, boot), tell(c.story...)))
					cut = wasCut
				} else if steps < 5 {
					t.Fatalf("the story has only %d steps", steps)
				}
				if g.wantSettled(c.end); g.etcd() != c.etcd {
					t.Fatalf("after a cut at step %d, etcd is %q", steps, g.etcd())
				}
			}
		})
	}
}

func TestARollbackToAnImageThatTheFirmwareWouldRefuseIsRefused(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	g := p.flash(t, p.build("1.34.3"))
	v2 := p.build("1.34.4")
	g.upgrade(v2)
	g.boot()
	g.enforceSecureBoot()
	_, err := Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Verification, "cannot go back", "not signed")
	g.wantSettled(v2)
}

// wentBack returns a server that has been on the next minor version, and is set to leave it for the root that it was flashed with.
func wentBack(t *testing.T) (g *guest, older, later *version) {
	p := newPublisher(t)
	older, later = p.build("1.34.3"), p.build("1.35.1")
	g = p.flash(t, older)
	g.upgrade(later)
	g.boot()
	g.setEtcd("migrated")
	g.upgrade(older, allowOlder, restoreEtcd)
	return g, older, later
}

func TestARollbackToALaterMinorTakesASnapshot(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	g, older, later := wentBack(t)
	g.boot()
	g.setEtcd("months of work")
	if plan := ocitest.Must(Rollback(t.Context(), g.Options)); !plan.Snapshot {
		t.Errorf("the plan is %+v", plan)
	}
	g.boot()
	g.wantSettled(later)
	g.upgrade(older, allowOlder, restoreEtcd)
	g.boot()
	if g.wantSettled(older); g.etcd() != "months of work" {
		t.Errorf("etcd went back to %q", g.etcd())
	}
}

func TestAFallbackFromAnOlderMinorSaysThatEtcdWentBack(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	g, older, later := wentBack(t)
	older.unhealthy = true
	g.boot()
	g.boot()
	if f := g.wantSettled(later).Fallback; len(g.restored) != 1 || f.Restored != g.restored[0] {
		t.Errorf("etcd went back to %q, and the fallback is %+v", g.restored, f)
	}
}

func TestAHealthyNodeIsUpgradedOnlyOnItsNewRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("upgrades and reboots a node several times")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, bad, good := p.build("1.34.3"), p.build("1.34.4", unhealthy), p.build("1.34.4")
	g := p.flash(t, v1)
	notYet := func(text string) {
		t.Helper()
		must(t, Healthy(t.Context(), g.Host))
		if err := Upgraded(t.Context(), g.Host); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%v does not say %q", err, text)
		}
	}
	g.upgrade(bad, stageOnly)
	notYet("yet to activate")
	g.upgrade(bad)
	notYet("yet to reboot")
	g.boot()
	g.boot()
	notYet("fell back")
	g.upgrade(good)
	g.boot()
	must(t, Upgraded(t.Context(), g.Host))
}
