package generation

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestASiteFileIsRenewedAloneAndRolledBack(t *testing.T) {
	t.Parallel()
	const registries = rke2.ConfigDir + "/registries.yaml"
	b := pack(t, "1.34.3", withSites("size: 1"), withFile(registries, "mirrors: {}\n"))
	ownRegistries := func(s *site.Site) { s.Files = []site.NodeFile{{Path: registries, Text: "configs: {}\n"}} }
	m, second := newSiteNode(t, b, newSite(t, "berlin", 1, "hallo", ownRegistries)), newSite(t, "berlin", 2, "moin", ownRegistries)

	before := m.tree(true)
	dry := m.renew(second.given, func(o *Options) { o.DryRun = true })
	m.wantTree(before, true)
	plan := m.renew(second.given)
	if want := []Change{{manifest, Changed}}; plan.Restart || !slices.Equal(plan.Changes, want) || !slices.Equal(dry.Changes, want) || plan.To.Generation != 2 {
		t.Errorf("new values give %+v, and in a dry run %+v", plan, dry)
	}
	m.wantSite(2, "size: 1", "moin")

	before = m.tree(true)
	if !m.renew(second.given).Unchanged || !m.apply(b, second.given).Unchanged || !m.apply(b).Unchanged {
		t.Error("the same site file again is a change")
	}
	m.wantTree(before, true)
	m.do(Rollback)
	m.wantSite(1, "hallo")
	m.renew(second.given)

	// What a site stops overriding comes back from the pool.
	if plan := m.renew(newSite(t, "berlin", 3, "", withSiteSetting("debug", "true")).given); !plan.Restart {
		t.Errorf("a new setting gives %+v", plan)
	}
	m.wantFile(registries, "mirrors: {}\n")
	if strings.Contains(m.Read(manifest), "moin") || !strings.Contains(m.Read(rke2.ConfigFile), "debug") {
		t.Errorf("got\n%s\n%s", m.Read(manifest), m.Read(rke2.ConfigFile))
	}
}

func TestTheHistoryDecidesBetweenSiteFilesOfOneRevision(t *testing.T) {
	t.Parallel()
	first, second := newSite(t, "berlin", 1, "hallo"), newSite(t, "berlin", 1, "moin")
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), first)
	m.renew(second.given)
	m.alwaysRefuses(m.tryRenewal, first.given, failure.Input, "already moved on")
	m.renew(first.given, allowOlder, stageOnly)
	m.do(Activate)
	m.wantSite(1, "hallo")
	m.renew(second.given)
	m.wantSite(1, "moin")
}

func TestAStagedSiteFileWaitsForActivate(t *testing.T) {
	t.Parallel()
	b, first := pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 1, "hallo")
	m := newSiteNode(t, b, first)
	m.renew(newSite(t, "berlin", 3, "moin").given, stageOnly)
	m.alwaysRefuses(m.tryRenewal, newSite(t, "berlin", 2, "tach").given, failure.Input, "older than the 3")
	m.apply(b)
	m.renew(first.given)
	m.wantSite(1, "hallo")

	next := pack(t, "1.34.4", withSites("size: 2"))
	m.alwaysRefuses(m.applier(next), noFlags, failure.Input, "lose its file of site berlin, revision 3", "--allow-older")
	staying, renewed := m.clone(t), m.clone(t)
	staying.apply(next, allowOlder)
	staying.wantSite(1, "hallo", "size: 2")
	renewed.apply(next, newSite(t, "berlin", 3, "moin").given)
	renewed.wantSite(3, "moin", "size: 2")
	m.do(Activate)
	m.wantSite(3, "moin")
	m.apply(next)
	m.wantSite(3, "moin", "size: 2")
}

func TestAStagedUpgradeGetsTheRightSiteFile(t *testing.T) {
	t.Parallel()
	first, second := pack(t, "1.34.3", withSites("size: 1")), pack(t, "1.34.4", withSites("size: 2"))
	one, two, three := newSite(t, "berlin", 1, "one"), newSite(t, "berlin", 2, "two"), newSite(t, "berlin", 3, "three")
	for name, c := range map[string]struct {
		steps func(*machine)
		want  int
	}{
		"staged with it":           {func(m *machine) { m.apply(second, stageOnly, two.given) }, 2},
		"renewed since":            {func(m *machine) { m.apply(second, stageOnly); m.renew(two.given) }, 2},
		"renewed with the bundle":  {func(m *machine) { m.apply(second, stageOnly); m.apply(first, two.given) }, 2},
		"renewed past its own":     {func(m *machine) { m.apply(second, stageOnly, two.given); m.renew(three.given) }, 3},
		"renewed short of its own": {func(m *machine) { m.apply(second, stageOnly, three.given); m.renew(two.given, allowOlder) }, 3},
		"rolled back since":        {func(m *machine) { m.renew(two.given); m.apply(second, stageOnly); m.do(Rollback) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			activated := newSiteNode(t, first, one)
			c.steps(activated)
			applied := activated.clone(t)
			activated.do(Activate)
			applied.apply(second)
			for _, m := range []*machine{activated, applied} {
				m.wantSite(c.want, "size: 2", []string{"one", "two", "three"}[c.want-1])
				if staged := m.status().Staged; staged != nil {
					t.Errorf("%+v is still staged", staged)
				}
			}
		})
	}
	m := newSiteNode(t, first, one)
	m.apply(second, stageOnly)
	_, err := m.tryRenewal(two.given, stageOnly)
	expect.Error(t, err, failure.Input, "stage that bundle again with --site")
	m.renew(one.given, stageOnly)
	dropped := m.clone(t)
	dropped.apply(first, two.given, stageOnly)
	dropped.do(Activate)
	dropped.wantSite(2, "size: 1")
	m.renew(two.given)
	m.alwaysRefuses(m.applier(second), one.given, failure.Input, "older than this node's 2")
}

func TestARenewalNeedsTheOriginalsWhichTheBundleRepairs(t *testing.T) {
	t.Parallel()
	b, second := pack(t, "1.34.3", withSites("size: 1")), newSite(t, "berlin", 2, "moin")
	start := newSiteNode(t, b, newSite(t, "berlin", 1, "hallo"))
	active := ocitest.Must(inspect(start.Host)).state.Current
	if len(active.Originals) != 2 {
		t.Fatalf("the originals are %v", active.Originals)
	}
	for _, f := range active.Originals {
		m := start.clone(t)
		ocitest.FlipByte(t, m.at(f.pooled()))
		m.alwaysRefuses(m.tryRenewal, second.given, failure.Verification, f.Path, "apply the bundle edge")
		m.apply(b)
		m.renew(second.given)
		m.wantSite(2, "moin")
	}
	// Damage to the copy of a file that is in place does not matter.
	f, _ := active.find(binary)
	start.must(os.Remove(start.at(f.pooled())))
	start.renew(second.given)

	start.apply(pack(t, "1.34.4", withSites("size: 2")))
	start.apply(pack(t, "1.34.5", withSites("size: 3")))
	for _, f := range active.Originals {
		start.wantGone(f.pooled())
	}
}

func TestAnEditOfATailoredFileIsDrift(t *testing.T) {
	t.Parallel()
	berlin := newSite(t, "berlin", 1, "hallo")
	m := newSiteNode(t, pack(t, "1.34.3", withSites("size: 1")), berlin)
	m.write(manifest, "edited")
	if err := m.status().Check(); err == nil || !strings.Contains(err.Error(), manifest) {
		t.Errorf("got %v", err)
	}
	m.renew(berlin.given)
	m.wantSite(1, "hallo")
}

func TestAnInterruptedRenewalIsFinishedOrRolledBack(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	first, upgrade := pack(t, "1.34.3", withSites("size: 1")), pack(t, "1.34.4", withSites("size: 2"))
	one, two := newSite(t, "berlin", 1, "hallo"), newSite(t, "berlin", 2, "moin", withSiteSetting("debug", "true"))
	renewing := func(m *machine) error {
		_, err := m.tryRenewal(two.given)
		return err
	}
	for name, c := range map[string]struct {
		cause  error
		staged bool
	}{"crash": {errCrash, false}, "full disk": {syscall.ENOSPC, false}, "past a staged upgrade": {errCrash, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := newSiteNode(t, first, one)
			if c.staged {
				start.apply(upgrade, stageOnly)
			}
			whole := start.clone(t)
			whole.must(renewing(whole))
			want := whole.tree(false)
			atEveryStep(t, start, c.cause, renewing, func(m *machine) bool {
				if m.status().Interrupted != nil {
					back, on := m.clone(t), m.clone(t)
					back.do(Rollback)
					back.wantSite(1, "hallo")
					on.apply(upgrade)
					on.wantSite(2, "size: 2", "moin")
				}
				m.must(renewing(m))
				return m.wantTree(want, false) && !t.Failed()
			})
		})
	}
}
