package slot

import (
	"errors"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/node/login"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

func (g *guest) tryReset() (ordered bool, err error) {
	err = Reset(g.t.Context(), g.Options, func(Root) (bool, error) {
		ordered = true
		return true, nil
	})
	return ordered, err
}

func TestAResetWaitsForAnUpgradeAndKeepsItsRootAlone(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	old, next := p.build("1.34.3"), p.build("1.34.4")
	g := p.flash(t, old)
	refuses := func(want string) {
		t.Helper()
		ordered, err := g.tryReset()
		if expect.Error(t, err, failure.Input, want); ordered {
			t.Error("the reset was ordered even so")
		}
	}
	g.upgrade(next)
	refuses("at its next boot")
	must(t, g.start())
	refuses("on trial")
	must(t, g.trial())

	slot, damaged := g.open(bootspec.RootB), int64(3*bootspec.BlockSize)
	_, err := slot.WriteAt([]byte{^next.Root[damaged]}, damaged)
	must(t, err)
	refuses("is damaged")
	_, err = slot.WriteAt(next.Root[damaged:damaged+1], damaged)
	must(t, err)

	_, err = g.tryReset()
	must(t, err)
	if verity.CheckTop(g.open(bootspec.RootA), old.Config.Root) == nil {
		t.Error("/init could still find the old root")
	}
	must(t, errors.Join(os.RemoveAll(g.dir+"/var/lib/bundler"), os.RemoveAll(g.dir+layout.ImagesDir)))
	g.boot()
	if status := g.wantSettled(next); status.Previous != nil {
		t.Errorf("the node would roll back to %s", status.Previous)
	}
	later := p.build("1.34.5")
	g.upgrade(later)
	g.boot()
	g.wantSettled(later)
}

func TestAnUpdateWhoseOnlyWayInIsAPasswordNeedsOne(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	g, next := p.flash(t, p.build("1.34.3")), p.build("1.34.4", func(v *version) { v.Config.NeedsPassword = true })
	_, err := g.tryUpgrade(next.update)
	expect.Error(t, err, failure.Input, "first-boot --password-file")
	must(t, login.Set(g.Host.Chroot(), "$6$a$b"))
	must(t, g.Host.Chroot().PutFile("/etc/shadow", 0o600, []byte("root:!$6$a$b:::::::\n")))
	_, err = g.tryUpgrade(next.update)
	expect.Error(t, err, failure.Input, "passwd -u root")
	must(t, login.Set(g.Host.Chroot(), "$6$a$b"))
	g.upgrade(next)
}
