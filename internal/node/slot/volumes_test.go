package slot

import (
	"os"
	"testing"

	"github.com/bundler/bundler/internal/artifact/update"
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

func TestANodeWithAVolumeRefusesARootOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	const dir = "/var/lib/longhorn"
	p := newPublisher(t)
	g := p.flash(t, p.build("v1.34.3"))
	g.write(bootspec.MountsFile, `{"version":1,"writable":["/var"]}`)
	g.write(bootspec.VolumesFile, `{"version":1,"owned":{"`+dir+`":{"uuid":"1"}}}`)
	// This link makes the directory the volume's own, as a mount does.
	top := bootspec.VolumesDir + "/" + bootspec.VolumeLabel(dir)
	g.write(top+"/data/replica", "data")
	if err := os.Symlink(top+"/data", g.dir+dir); err != nil {
		t.Fatal(err)
	}
	_, err := g.tryUpgrade(p.build("v1.34.4").update)
	expect.Error(t, err, failure.Input, "mounts no volumes, so RKE2 would start without its data at "+dir)
	g.upgrade(p.build("v1.34.4", func(v *version) { v.Config.DropIns = []update.DropIn{} }))
}
