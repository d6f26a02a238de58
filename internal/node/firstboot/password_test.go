package firstboot

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/supply"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

const shadow = "/etc/shadow"

var flashedHash, laterHash = "$6$flashed$" + strings.Repeat("a", 86), "$6$later$" + strings.Repeat("b", 86)

func (g *guest) wantPassword(hash string) {
	g.t.Helper()
	g.want(shadow, "root:"+hash+":")
	if rule := g.read(bootspec.SSHDropIns+"/00-bundler-console.conf") + g.read(bootspec.SSHConfigs[0]); !strings.Contains(rule, "Match User root") {
		g.t.Error("sshd would take the password")
	}
}

func TestThePasswordWorksWhateverElseFails(t *testing.T) {
	t.Parallel()
	plain := baketest.New(t, "1.34.3").Bake()
	fleet, _ := fleetDisk(t)
	for want, c := range map[string]struct {
		d     *baketest.Draft
		spoil func(*guest)
	}{
		"has no token":     {plain, func(*guest) {}},
		"has no site file": {fleet, func(*guest) {}},
		"is damaged":       {plain, func(g *guest) { g.write(bootspec.SettingsFile, "{") }},
		"no etcd":          {plain, func(g *guest) { g.Arrive = func(context.Context) error { return errors.New("no etcd") } }},
	} {
		g := flash(t, c.d, bootspec.Personal{Node: "w1", Password: flashedHash}, macOther)
		c.spoil(g)
		if _, err := g.try(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		g.wantPassword(flashedHash)
	}
}

func TestAWaitingPasswordSecretWorksOnANodeThatIsRefused(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		draft func(*baketest.Draft)
		guest func(*guest)
	}{
		"not mounted": {draft: func(d *baketest.Draft) { d.Volumes = []bootspec.Volume{{Path: "/data"}} }},
		"other": {draft: func(d *baketest.Draft) {
			d.Secrets = append(d.Secrets, secretspec.Secret{Name: "other", Path: "/etc/other"})
		}},
		"no etcd": {guest: func(g *guest) { g.Arrive = func(context.Context) error { return errors.New("no etcd") } }},
	} {
		d := baketest.New(t, "1.34.3")
		d.Secrets = []secretspec.Secret{{Name: "console", Path: secretspec.PasswordFile}}
		if c.draft != nil {
			c.draft(d)
		}
		g := flashWith(t, d.Bake(), "w1", supplied(nil, nil))
		disk := g.Host.Chroot()
		if err := supply.SetWaiting(disk, RootID(disk, d.Digest), secretspec.Supplied{"console": []byte(flashedHash)}); err != nil {
			t.Fatal(err)
		}
		if c.guest != nil {
			c.guest(g)
		}
		if _, err := g.try(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		g.wantPassword(flashedHash)
	}
}

func TestThePasswordLeavesTheESPOnlyOnceItIsSet(t *testing.T) {
	if testing.Short() {
		t.Skip("replays a run for each of its first steps")
	}
	t.Parallel()
	d := baketest.New(t, "1.34.3").Bake()
	for steps, wiped := 0, false; !wiped; steps++ {
		g := flash(t, d, bootspec.Personal{Node: "s1", Password: flashedHash}, macS1)
		_, err := g.try(&fuse{t.Context(), steps})
		expect.Error(t, err, context.Canceled)
		wiped = !strings.Contains(g.read(espFile), flashedHash)
		g.boot()
		if g.wantPassword(flashedHash); bytes.Contains(ocitest.Must(os.ReadFile(g.dir+espFile)), []byte(flashedHash)) {
			t.Fatalf("after a cut at step %d, the hash is still on the ESP", steps)
		}
	}
}

func TestATornWipeIsDoneAgainOnANodeWithoutAToken(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{Node: "s1", Password: flashedHash}, macS1)
	g.boot()
	g.personalise([]byte(g.read(espFile)[:bootspec.PersonalSize-5] + `aaa"}`))
	if g.boot(); strings.TrimSpace(g.read(espFile)) != `{"version":1,"node":"s1"}` {
		t.Errorf("the ESP holds %q", strings.Fields(g.read(espFile)))
	}
}

func TestALaterPasswordOutlastsTheFlashedOne(t *testing.T) {
	t.Parallel()
	personal := bootspec.Personal{Node: "s1", Password: flashedHash}
	g := flash(t, baketest.New(t, "1.34.3").Bake(), personal, macS1)
	g.boot()
	g.Password, g.AtBoot, g.DryRun = password.Hash(laterHash), false, true
	g.boot()
	g.wantPassword(flashedHash)
	g.DryRun = false
	g.boot()
	// An ESP that cannot be written keeps its hash.
	g.personalise(ocitest.Must(personal.Encode()))
	g.Password, g.AtBoot = "", true
	g.reroot(baketest.New(t, "1.34.4").Bake())
	g.boot()
	g.wantPassword(laterHash)
}

func TestAPasswordSecretIsRenewedAndNeverStored(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Secrets = []secretspec.Secret{{Name: "console", Path: secretspec.PasswordFile}}
	g := flashWith(t, d.Bake(), "w1", supplied(nil, secretspec.Supplied{"console": []byte(flashedHash)}))
	g.boot()
	g.wantPassword(flashedHash)

	g.AtBoot, g.Secrets = false, secretspec.Supplied{"console": []byte("MARKER\n")}
	g.boot()
	renewed := g.read(secretspec.PasswordFile)
	if g.wantPassword(renewed); ocitest.Must(password.Parse([]byte("MARKER"), password.Hash(renewed))) != password.Hash(renewed) {
		t.Errorf("%s is not the password's hash", renewed)
	}
	if i := slices.IndexFunc(g.tree("/usr"), func(line string) bool { return strings.Contains(g.read(strings.Fields(line)[0]), "MARKER") }); i >= 0 {
		t.Errorf("the password is in %s", g.tree("/usr")[i])
	}

	g.write(shadow, "root:$y$by$passwd:::::::\n")
	given := g.Secrets
	g.AtBoot, g.Secrets = true, nil
	g.boot()
	g.wantPassword("$y$by$passwd")
	g.AtBoot, g.Secrets = false, given
	if plan := g.boot(); !plan.Unchanged {
		t.Errorf("the same password again gives %+v", plan)
	}
	g.wantPassword(renewed)

	g.Password, g.Secrets = password.Hash(laterHash), nil
	_, err := g.try(t.Context())
	expect.Error(t, err, failure.Input, "apply --secrets")
}
