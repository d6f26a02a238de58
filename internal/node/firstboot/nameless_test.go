package firstboot

import (
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/layout"
)

func TestATemplateSeesTheNameThatFirstBootMakesUp(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster = inventory.Inventory{}
	d.Entries = append(d.Entries, bundle.Entry{Entry: layout.NewFile("/etc/name", 0o644, d.Blob("{{.Node.Name}}\n")), Template: true})
	g := flash(t, d.Bake(), bootspec.Personal{})
	first := g.boot()
	g.want("/etc/name", "node-", g.read(hostnameFile))
	if again := g.boot(); again.To.Generation != first.To.Generation {
		t.Errorf("the second boot makes generation %d", again.To.Generation)
	}
}
