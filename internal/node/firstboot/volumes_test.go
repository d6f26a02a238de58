package firstboot

import (
	"context"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

func TestAMissingVolumeHoldsRKE2BackAndAReplacedOneGetsTheBundlesFiles(t *testing.T) {
	t.Parallel()
	const dir = layout.DataDir + "/server"
	d := baketest.New(t, "1.34.3")
	d.Volumes = []bootspec.Volume{{Path: dir}}
	g, arrived := flash(t, d.Bake(), bootspec.Personal{}, macS1), false
	g.Arrive = func(context.Context) error { arrived = true; return nil }
	if _, err := g.try(t.Context()); err == nil || arrived {
		t.Errorf("got %v, and a change of root was handled: %v", err, arrived)
	}
	g.want(bootspec.NoticeFile, "RKE2 is not started, since the volume at "+dir+" is not mounted")
	g.want(networkdFile, "Address=")
	g.wantNone(bootspec.ReadyFile, manifest)

	// This link makes the directory the volume's own, as a mount does.
	top := g.dir + bootspec.VolumesDir + "/" + bootspec.VolumeLabel(dir)
	must(t, os.MkdirAll(top, 0o755))
	must(t, os.Symlink(dir, top+"/data"))
	g.boot()
	content := g.read(manifest)
	must(t, os.Remove(g.dir+manifest))
	g.write(bootspec.VolumesFile, `{"version":1,"owned":{"`+dir+`":{"replaced":true}}}`)
	if g.boot(); content == "" || g.read(manifest) != content || !arrived {
		t.Errorf("the new volume has %q, want %q", g.read(manifest), content)
	}
}
