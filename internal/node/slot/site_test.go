package slot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/login"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

const extraSecret = "/etc/app/extra"

func withSites(v *version) { flashtest.WithSites(&v.Config.Settings) }

func withExtraSecret(v *version) {
	v.Config.Settings.Secrets = append(v.Config.Settings.Secrets, secretspec.Secret{Name: "extra", Path: extraSecret})
}

func (p *publisher) berlin(revision int, edits ...func(*site.Site)) *site.File {
	return flashtest.Site(p.t, p.signer, "berlin", revision, edits...)
}

// flashAtBerlin returns a node with revision 2 of the site file.
func (p *publisher) flashAtBerlin(t *testing.T, v *version) *guest {
	return p.flashWith(t, v, ocitest.Must(diskfile.NewSupplies(p.berlin(2), flashtest.Secrets())))
}

func atSite(file *site.File) func(*Options) { return func(o *Options) { o.Site = file } }

func withSecret(name, content string) func(*Options) {
	return func(o *Options) { o.Secrets = supply.Merge(o.Secrets, secretspec.Supplied{name: []byte(content)}) }
}

func (g *guest) bootOptions() firstboot.Options {
	return firstboot.Options{Host: g.Host, Stepf: func(string, ...any) {}, Warnf: g.Warnf}
}

func (g *guest) tryRenew(file *site.File, changes ...func(*firstboot.Options)) (generation.Plan, error) {
	o := g.bootOptions()
	o.Site = file
	for _, edit := range changes {
		edit(&o)
	}
	return Renew(g.t.Context(), o)
}

func (g *guest) renew(file *site.File, changes ...func(*firstboot.Options)) generation.Plan {
	g.t.Helper()
	plan, err := g.tryRenew(file, changes...)
	must(g.t, err)
	return plan
}

func (g *guest) rollBack() Plan {
	g.t.Helper()
	plan, err := Rollback(g.t.Context(), g.Options)
	must(g.t, err)
	return plan
}

func (g *guest) activate() Plan {
	g.t.Helper()
	plan, err := Activate(g.t.Context(), g.Options)
	must(g.t, err)
	return plan
}

// wantSite checks that the node runs v with this revision of berlin's file, and that its status says so.
func (g *guest) wantSite(v *version, revision int) {
	g.t.Helper()
	own, status := g.status().Running.Site, ocitest.Must(generation.ReadStatus(g.t.Context(), g.Host))
	if g.running != v || own == nil || own.Revision != revision || status.SiteRevision != revision || status.Check() != nil ||
		!strings.Contains(g.read(rke2.ConfigFile), flashtest.Mark("berlin", revision)) {
		g.t.Fatalf("the node should have revision %d, and has %v, the status %+v and:\n%s", revision, own, status, g.read(rke2.ConfigFile))
	}
}

func (g *guest) wantFile(name, content string) {
	g.t.Helper()
	if got := g.read(name); got != content {
		g.t.Errorf("%s holds %q, not %q", name, got, content)
	}
}

func TestEachRootRunsWithItsOwnSiteFile(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2, bad := p.build("1.34.3", withSites), p.build("1.34.4", withSites), p.build("1.34.5", withSites, unhealthy)
	onlyOS := p.build("1.34.4", withSites, func(v *version) { v.Config.Bundle = v2.Config.Bundle })
	g := p.flashAtBerlin(t, v1)
	_, delta := updatetest.Delta(t, v1.update, v2.update)
	ocitest.Must(g.tryUpgrade(delta))
	g.boot()
	g.wantSite(v2, 2)

	if plan := g.upgrade(bad, atSite(p.berlin(3))); plan.From.Site.Revision != 2 || plan.To.Site.Revision != 3 {
		t.Errorf("the plan goes from %v to %v", plan.From.Site, plan.To.Site)
	}
	g.wantSite(v2, 2)
	g.boot()
	g.wantSite(bad, 3)
	g.boot()
	g.wantSite(v2, 2)

	g.upgrade(onlyOS, atSite(p.berlin(3)))
	g.boot()
	g.wantSite(onlyOS, 3)
	g.rollBack()
	g.boot()
	g.wantSite(v2, 2)
	if _, err := g.tryUpgrade(v2.update); err != nil || len(ocitest.Must(os.ReadDir(g.dir+supply.Dir))) != 1 {
		t.Errorf("the site files of roots that are gone were kept: %v", err)
	}
}

func TestRollbackUndoesTheLastChangeFirst(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites)
	g := p.flashAtBerlin(t, v1)
	g.renew(p.berlin(3))
	g.upgrade(v2)
	g.boot()
	g.renew(p.berlin(4))
	if plan := g.upgrade(v2, atSite(p.berlin(5))); plan.Renewal == nil || plan.State != Good || plan.To.Site.Revision != 5 {
		t.Errorf("the running update with a site file gave %+v", plan)
	}
	if g.boot(); !g.renew(p.berlin(5)).Unchanged || g.status().PreviousSite.Revision != 4 {
		t.Error("the same site file was a change")
	}
	for _, want := range []struct {
		root     *version
		revision int
		state    State
	}{{v2, 4, Good}, {v2, 3, Good}, {v1, 3, Pending}, {v1, 2, Good}} {
		if plan := g.rollBack(); plan.State != want.state || plan.To.Site.Revision != want.revision {
			t.Fatalf("the rollback to revision %d gave %+v", want.revision, plan)
		}
		if want.state == Good {
			g.wantSite(want.root, want.revision)
		}
		g.boot()
		g.wantSite(want.root, want.revision)
	}
	_, err := Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "keeps no root older")
}

func TestARefusedSiteFileOrSecretChangesNothing(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites)
	g := p.flashAtBerlin(t, v1)
	state := func() string {
		return g.state() + g.read(rke2.ConfigFile) + g.read(flashtest.Licence) + strings.Join(ocitest.Must(filepath.Glob(g.dir+supply.Dir+"/*")), " ")
	}
	before := state()
	for want, file := range map[string]*site.File{
		"no valid signature":         flashtest.Site(t, ocitest.NewSigner(t), "berlin", 3),
		"belongs to the site berlin": flashtest.Site(t, p.signer, "oslo", 3),
		"older than this node's 2":   p.berlin(1),
		"for the profile other":      p.berlin(3, func(s *site.Site) { s.Profile = "other" }),
		"pass --reconfigure":         p.berlin(3, func(s *site.Site) { s.Config["cluster-domain"] = rke2.Scalar("other.local") }),
		"needs the image app:2":      p.berlin(3, func(s *site.Site) { s.Addons = map[string]site.Addon{"app": {Images: []site.Image{{Ref: "app:2"}}}} }),
	} {
		_, upgradeErr := g.tryUpgrade(v2.update, atSite(file))
		_, renewErr := g.tryRenew(file)
		for _, err := range []error{upgradeErr, renewErr} {
			if _, refused := failure.KindOf(err); !refused || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	dropIn := func(v *version) {
		v.Config.Templates = []update.DropIn{{Path: rke2.ConfigFile + ".d/a.yaml", Text: "cluster-domain: {{.Site.Name}}.local"}}
	}
	for want, v := range map[string]*version{
		"the secret extra is missing": p.build("1.34.4", withSites, withExtraSecret),
		"built without sites":         p.build("1.34.4"),
		"berlin.local":                p.build("1.34.4", withSites, dropIn),
		"no values for the add-on db": p.build("1.34.4", withSites, func(v *version) {
			v.Config.Settings.Sites.Charts = map[string]bundle.SiteChart{"db": {NeedsValues: true}}
		}),
	} {
		_, err := g.tryUpgrade(v.update)
		expect.Error(t, err, failure.Input, want)
	}
	_, err := g.tryUpgrade(v2.update, withSecret("licence", "new"), withSecret("other", "x"))
	expect.Error(t, err, failure.Input, `no secret named "other"`)
	if plan := g.renew(p.berlin(3), func(o *firstboot.Options) { o.DryRun = true }); plan.To.SiteRevision != 3 || !plan.Restart {
		t.Errorf("the dry run gave %+v", plan)
	}
	g.upgrade(v2, atSite(p.berlin(3)), withSecret("licence", "new"), func(o *Options) { o.DryRun = true })
	if state() != before {
		t.Errorf("the node changed from\n%s\nto\n%s", before, state())
	}
	g.renew(p.berlin(1), func(o *firstboot.Options) { o.AllowOlder = true })
	g.wantSite(v1, 1)
}

func TestAnUpdateHoldsTheImagesThatASiteFileMayNeed(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites, func(v *version) {
		v.Config.Settings.Images = []bundle.Image{{Ref: "app:2", Source: bundle.SiteValues}}
	})
	g := p.flashAtBerlin(t, v1)
	g.upgrade(v2, stageOnly, atSite(p.berlin(3, func(s *site.Site) { s.Addons = map[string]site.Addon{"app": {Images: []site.Image{{Ref: "app:2"}}}} })))
	g.activate()
	g.boot()
	g.wantSite(v2, 3)
}

func TestAStagedRootGetsTheLaterSiteFile(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites)
	for _, c := range []struct {
		staged        *site.File
		renewed, want int
	}{{nil, 3, 3}, {p.berlin(3), 4, 4}, {p.berlin(5), 4, 5}} {
		g := p.flashAtBerlin(t, v1)
		g.upgrade(v2, stageOnly, atSite(c.staged))
		g.renew(p.berlin(c.renewed))
		g.boot()
		g.activate()
		_, err := g.tryRenew(p.berlin(9))
		expect.Error(t, err, failure.Input, "give the file to upgrade")
		g.boot()
		g.wantSite(v2, c.want)
	}
	g := p.flashAtBerlin(t, v1)
	g.upgrade(v2, atSite(p.berlin(4)))
	_, err := g.tryUpgrade(v2.update, atSite(p.berlin(3)))
	expect.Error(t, err, failure.Input, "staged with a later site file")
	if !g.upgrade(v2, atSite(p.berlin(4))).Unchanged || g.upgrade(v2, atSite(p.berlin(9))).Unchanged {
		t.Error("the plan does not say whether the pending root got another site file")
	}
	g.boot()
	g.wantSite(v2, 9)
}

func TestActivateSwitchesToWhatWasStagedLast(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites)
	g := p.flashAtBerlin(t, v1)
	g.upgrade(v2, stageOnly)
	domain := func(s *site.Site) { s.Config["cluster-domain"] = rke2.Scalar("other.local") }
	g.renew(p.berlin(3, domain), func(o *firstboot.Options) { o.StageOnly, o.Reconfigure = true, true })
	g.boot()
	g.wantSite(v1, 2)
	if plan := g.activate(); plan.Renewal == nil || g.status().Staged == nil {
		t.Fatalf("activate gave %+v", plan)
	}
	g.wantSite(v1, 3)

	g.renew(p.berlin(4, domain), func(o *firstboot.Options) { o.StageOnly = true })
	g.upgrade(v2, stageOnly)
	g.activate()
	g.boot()
	g.wantSite(v2, 3)
}

func TestSecretsTakeEffectWithTheRootThatTheyWereGivenFor(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites, withExtraSecret)
	g := p.flashAtBerlin(t, v1)
	g.upgrade(v2, stageOnly, withSecret("extra", "one"), withSecret("licence", "staged"), withSecret("backup", "staged"))
	g.boot()
	g.wantFile(flashtest.Licence, "licence-content")
	g.renew(nil, func(o *firstboot.Options) { o.Secrets = secretspec.Supplied{"backup": []byte("latest")} })
	g.wantFile(flashtest.Backup, "latest")
	g.activate()
	g.boot()
	for name, content := range map[string]string{extraSecret: "one", flashtest.Licence: "staged", flashtest.Backup: "latest"} {
		g.wantFile(name, content)
	}
	if waiting := ocitest.Must(filepath.Glob(g.dir + supply.Dir + "/*.secrets")); waiting != nil || strings.Contains(g.read(recordFile), "latest") {
		t.Errorf("a copy of the secrets is left: %q", waiting)
	}
	g.rollBack()
	g.boot()
	g.wantFile(extraSecret, "")
	g.wantFile(flashtest.Licence, "staged")
}

func TestADiskWithoutSitesGetsOneWithAnUpdate(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3"), p.build("1.34.4", withSites)
	g := p.flash(t, v1)
	_, err := g.tryRenew(p.berlin(2))
	expect.Error(t, err, failure.Input, "built without sites")
	_, err = g.tryUpgrade(v2.update)
	expect.Error(t, err, failure.Input, "pass --site")
	g.upgrade(v2, atSite(p.berlin(2)), func(o *Options) { o.Secrets = flashtest.Secrets() })
	g.boot()
	g.wantSite(v2, 2)
	g.wantFile(flashtest.Backup, "backup-content")
	g.rollBack()
	g.boot()
	if status := g.wantSettled(v1); status.Running.Site != nil || g.read(flashtest.Backup) != "" || strings.Contains(g.warnings, bootspec.SuppliesFile) {
		t.Errorf("the status is %+v, and the warnings are %q", status, g.warnings)
	}
}

func TestPowerLossAtAnyStepOfAChangeOfSite(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a whole run for each of its steps")
	}
	t.Parallel()
	p := newPublisher(t)
	v1, v2 := p.build("1.34.3", withSites), p.build("1.34.4", withSites, withExtraSecret)
	// A boot would refuse this one, unless it knew that the change was accepted.
	moved := p.berlin(4, func(s *site.Site) { s.Config["cluster-domain"] = rke2.Scalar("other.local") })
	renew := func(g *guest) error {
		_, err := g.tryRenew(moved, func(o *firstboot.Options) { o.Reconfigure = true })
		return err
	}
	rollback := func(g *guest) error {
		_, err := Rollback(t.Context(), g.Options)
		return err
	}
	upgrade := func(g *guest) error {
		_, err := g.tryUpgrade(v2.update, atSite(moved), withSecret("extra", "one"), func(o *Options) { o.Reconfigure = true })
		if err != nil {
			return err
		}
		return g.tryBoot()
	}
	for name, c := range map[string]struct {
		renewed  bool
		change   func(*guest) error
		root     *version
		from, to int
	}{"renewal": {false, renew, v1, 2, 4}, "rollback": {true, rollback, v1, 4, 3}, "upgrade": {false, upgrade, v2, 2, 4}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for steps, cut := 0, true; cut; steps++ {
				g := p.flashAtBerlin(t, v1)
				if c.renewed {
					g.renew(p.berlin(3))
					must(t, renew(g))
				}
				left := steps
				g.before(func(string) error {
					left--
					return map[bool]error{true: errCut}[left < 0]
				})
				err := c.change(g)
				cut = left < 0
				if err != nil && !errors.Is(err, errCut) || !cut && steps < 5 {
					t.Fatalf("step %d gave %v", steps, err)
				}
				g.before(nil)
				g.boot()
				if g.status().Running.Site.Revision == c.from {
					g.wantSite(v1, c.from)
					must(t, c.change(g))
				}
				g.wantSite(c.root, c.to)
				must(t, os.RemoveAll(g.dir))
			}
		})
	}
}

func TestARollbackThatIsRunAgainDoesNotGoBackTwice(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	v1 := p.build("1.34.3", withSites)
	g := p.flashAtBerlin(t, v1)
	g.renew(p.berlin(3))
	g.renew(p.berlin(4))
	g.before(func(step string) error { return map[bool]error{true: errCut}[step == "rename "+rke2.ConfigFile] })
	if _, err := Rollback(t.Context(), g.Options); !errors.Is(err, errCut) {
		t.Fatal(err)
	}
	g.before(nil)
	g.rollBack()
	g.wantSite(v1, 3)
}

func TestAHeldNodeTakesThePasswordThatComesWithItsSecrets(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades a node")
	}
	t.Parallel()
	g, _, _ := heldBack(t)
	_, err := g.tryRenew(nil, func(o *firstboot.Options) { o.Secrets, o.Password = flashtest.Secrets(), "$6$salt$hash" })
	if err == nil || !strings.Contains(err.Error(), "RKE2 is not started") || login.Given(g.Host.Chroot()) != "$6$salt$hash" {
		t.Errorf("got %v, and the password %q", err, login.Given(g.Host.Chroot()))
	}
}
