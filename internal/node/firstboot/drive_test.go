package firstboot

import (
	"os"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestANewNodeWaitsForADriveOfOSSize(t *testing.T) {
	t.Parallel()
	const drive = "/dev/vda"
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{}, macS1)
	g.onESP = map[string][]byte{diskfile.ContentsFile: []byte(`{"version":1,"driveSize":42949672960}`)}
	g.personalise([]byte(g.read(espFile)))
	g.write(bootspec.BootedFile, `{"version":1,"disk":"`+drive+`","devices":{"bundler-esp":"`+espFile+`"}}`)
	g.write(drive, "")

	must(t, os.Truncate(g.dir+drive, 2<<30))
	_, err := g.try(t.Context())
	expect.Error(t, err, failure.Input, "2.0 GiB", "truncate -s 42949672960")
	g.wantNone(bootspec.ReadyFile)
	g.want(bootspec.NoticeFile, "os.size")

	must(t, os.Truncate(g.dir+drive, 40<<30))
	g.boot()
	// A node that runs is not stopped for it, as after a move to a drive that is a little smaller.
	must(t, os.Truncate(g.dir+drive, 39<<30))
	g.boot()
}
