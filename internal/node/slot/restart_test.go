package slot

import (
	"errors"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

func TestAChangeThatIsCutBeforeRKE2RestartsStillOwesTheRestart(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	withDropIn := func(v *version) {
		v.Config.Settings.Secrets = append(v.Config.Settings.Secrets, secretspec.Secret{Name: "s3", Path: rke2.ConfigFile + ".d/s3.yaml"})
	}
	v1, v2, v3 := p.build("1.34.3", withSites), p.build("1.34.4", withSites, withDropIn), p.build("1.34.5", withSites, withDropIn)
	type command func(*guest) (generation.Plan, error)
	ofSlot := func(plan Plan, err error) (generation.Plan, error) {
		if plan.Renewal == nil {
			return generation.Plan{}, err
		}
		return *plan.Renewal, err
	}
	activate := func(g *guest) (generation.Plan, error) { return ofSlot(Activate(t.Context(), g.Options)) }
	for name, c := range map[string]struct {
		change   command
		revision int
	}{
		"renewal":  {func(g *guest) (generation.Plan, error) { return g.tryRenew(p.berlin(5)) }, 5},
		"rollback": {func(g *guest) (generation.Plan, error) { return ofSlot(Rollback(t.Context(), g.Options)) }, 3},
		"secrets": {func(g *guest) (generation.Plan, error) {
			return g.tryRenew(nil, func(o *firstboot.Options) { o.Secrets = secretspec.Supplied{"s3": []byte("etcd-s3-bucket: new\n")} })
		}, 4},
	} {
		for way, finish := range map[string]command{"run again": c.change, "activate": activate} {
			t.Run(name+", "+way, func(t *testing.T) {
				t.Parallel()
				g := p.flashAtBerlin(t, v1)
				g.upgrade(v2, withSecret("s3", "etcd-s3-bucket: old\n"))
				g.boot()
				g.renew(p.berlin(3))
				g.renew(p.berlin(4))
				g.upgrade(v3, stageOnly)
				// This file is the last thing that is written before the restart, if its content differs.
				g.write(bootspec.ReadyFile, "")
				g.before(func(step string) error { return map[bool]error{true: errCut}[step == "rename "+bootspec.ReadyFile] })
				if _, err := c.change(g); !errors.Is(err, errCut) {
					t.Fatal(err)
				}
				g.before(nil)
				if ocitest.Must(generation.ReadStatus(t.Context(), g.Host)).Interrupted == nil {
					t.Error("the status does not say that the change is unfinished")
				}
				if plan, err := finish(g); err != nil || !plan.Restart || g.status().Pending != nil {
					t.Errorf("got %+v and %v, and the pending root %v", plan, err, g.status().Pending)
				}
				g.wantSite(v2, c.revision)
				if g.renew(nil).Restart {
					t.Error("RKE2 is restarted once more")
				}
			})
		}
	}
}
