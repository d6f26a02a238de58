package slot

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/drivetest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestAnUpdateWhoseVolumeHasNoDriveIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	g := p.flash(t, p.build("v1.34.3"))
	next := p.build("v1.34.4", func(v *version) {
		v.Config.Volumes = []bootspec.Volume{{Path: "/var/lib/longhorn", Disk: bootspec.DriveRule{Serials: []string{"S1"}}}}
	})
	before := g.state()
	_, err := g.tryUpgrade(next.update)
	if expect.Error(t, err, failure.Input, "could not mount the volume at /var/lib/longhorn"); g.state() != before {
		t.Error("the refusal changed the node")
	}
	drivetest.Plug(t, g.dir, "sdz", drivetest.OnSAS, 1<<30, "device/serial", "S1")
	g.upgrade(next)
}
