package slot_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/node/rollout"
	"github.com/bundler/bundler/internal/node/slot"
)

var errRebooted = errors.New("rebooted")

type drainCounter int

func (d *drainCounter) Drain(context.Context) error { *d++; return nil }

func (*drainCounter) Release(context.Context) error { return nil }

// plans are the Jobs of one rollout, whose image holds a revision of berlin's file and, unless it is 0, an update.
type plans struct {
	t                *testing.T
	disk             *slot.StandIn
	update, revision int
	drains           drainCounter
}

// job returns the node as a new Job finds it.
func (p *plans) job() *rollout.Node {
	sites := p.t.TempDir()
	if err := os.WriteFile(filepath.Join(sites, "berlin.site"), p.disk.SiteFile(p.revision), 0o644); err != nil {
		p.t.Fatal(err)
	}
	n := &rollout.Node{
		Root: p.disk.Dir(), Program: p.disk.Program, Sites: sites, SitesSource: sites, Stepf: func(string, ...any) {},
		Reboot: func(context.Context) error { p.disk.Boot(); return errRebooted },
	}
	p.disk.Update = p.update
	if p.update > 0 {
		n.Target.Digest, n.Target.Root = p.disk.Digests()
	}
	return n
}

func (p *plans) want(err error, says string) {
	p.t.Helper()
	if (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
		p.t.Fatalf("the Job ended with %v, not %q", err, says)
	}
}

func (p *plans) stage(says string) {
	p.t.Helper()
	p.want(p.job().Stage(p.t.Context(), nil, false), says)
}

func (p *plans) activate(says string) {
	p.t.Helper()
	a := rollout.Activation{Rollout: fmt.Sprint(p.update, "-", p.revision), Patience: time.Millisecond, Drainer: &p.drains}
	p.want(p.job().Activate(p.t.Context(), a), says)
}

func TestThePlansStepsRenewADisksSiteFile(t *testing.T) {
	t.Parallel()
	disk := slot.NewStandIn(t)

	t.Log("a file alone needs no reboot; its settings restart RKE2, so the node is drained, once")
	alone := &plans{t: t, disk: disk, revision: 3}
	alone.activate("no longer staged")
	alone.stage("")
	disk.Want(0, 2)
	for range 2 {
		alone.activate("")
		alone.stage("")
		disk.Want(0, 3)
	}
	if alone.drains != 1 {
		t.Errorf("the node was drained %d times", alone.drains)
	}
	(&plans{t: t, disk: disk, revision: 2}).stage("older")

	t.Log("an update with a file waits for its new secret, and then takes one reboot")
	both := &plans{t: t, disk: disk, update: 1, revision: 4}
	both.stage("extra")
	disk.SupplySecret()
	both.stage("")
	disk.Want(0, 3)
	both.activate("rebooted")
	both.activate("")
	disk.Want(1, 4)

	t.Log("the running update with another file needs no reboot")
	again := &plans{t: t, disk: disk, update: 1, revision: 5}
	again.stage("")
	again.activate("")
	disk.Want(1, 5)

	t.Log("after a fallback, the root is tried again only with another file")
	bad := &plans{t: t, disk: disk, update: 2, revision: 6}
	bad.stage("")
	bad.activate("rebooted")
	disk.Boot()
	disk.Want(1, 5)
	bad.activate("fell back")
	bad.stage("--retry")
	(&plans{t: t, disk: disk, update: 2, revision: 7}).stage("")
}
