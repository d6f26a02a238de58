package generation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const chartBody = "a chart, in base64"

func withChart(name, values string) func(*draft) {
	return func(d *draft) {
		entry := layout.NewFile(layout.ManifestsDir+"/"+name+".yaml", 0o600, store.BlobOf([]byte(values+chartBody)))
		d.Entries = append(d.Entries, bundle.Entry{Entry: entry, Parts: []store.Blob{d.put(values), d.put(chartBody)}})
	}
}

func withImage(layers ...string) func(*draft) {
	return func(d *draft) {
		marker := d.put(oci.Marker)
		members := []bundle.TarMember{{Name: oci.MarkerFile, Size: marker.Size, Digest: marker.Digest}}
		for _, layer := range layers {
			blob := d.put(layer)
			members = append(members, bundle.TarMember{Name: oci.BlobName(blob.Digest), Size: blob.Size, Digest: blob.Digest})
		}
		d.Entries = append(d.Entries, bundle.NewTar(layout.ImagesDir+"/app."+bundle.Recipe(members).Short()+".tar", 0o644, members))
	}
}

// deltaOf exports next without what old holds, and opens that.
func deltaOf(t *testing.T, old, next *buildtest.Built) (*buildtest.Built, string) {
	base := ocitest.Must(delta.OfBundle(t.Context(), old.Bundle, next.Bundle))
	plan := ocitest.Must(export.NewPlan(t.Context(), next.Source, next.Root, &export.Since{Base: export.Base{Digest: base.Root}, Holds: base.Holds}))
	path := filepath.Join(t.TempDir(), "delta.tar")
	ocitest.Must(plan.Save(t.Context(), path, 0, userfile.Guard{}, nil))
	opened := ocitest.Must(export.Open(t.Context(), path))
	t.Cleanup(func() { _ = opened.Close() })
	return &buildtest.Built{Bundle: ocitest.Must(bundle.Open(t.Context(), opened, next.Root)), Key: next.Key}, string(ocitest.Must(os.ReadFile(path)))
}

func TestADeltaGivesTheNodeThatTheFullBundleWould(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	old := pack(t, "v1.34.3", withChart("app", "replicas: 1\n"), withImage("the base layer", "first"), withFile("/etc/a", "moves elsewhere"))
	for name, next := range map[string]*buildtest.Built{
		"a value and a layer": pack(t, "v1.34.3", withChart("app", "replicas: 22\n"), withImage("second", "the base layer"), withFile("/etc/a", "moves elsewhere")),
		"renamed and moved":   pack(t, "v1.34.4", withChart("other", "replicas: 1\n"), withImage("moves elsewhere"), withFile("/etc/b", "the base layer")),
	} {
		t.Run(name, func(t *testing.T) {
			small, carried := deltaOf(t, old, next)
			for _, held := range []string{chartBody, "the base layer", "moves elsewhere"} {
				if strings.Contains(carried, held) {
					t.Errorf("the delta carries %q", held)
				}
			}
			m := newMachine(t)
			m.apply(old)
			full := m.clone(t)
			full.apply(next)
			m.apply(small)
			m.wantTree(full.tree(false), false)
			if status := m.status(); status.Digest != next.Root.Digest || len(status.Drift) > 0 {
				t.Errorf("%+v", status)
			}
			if !m.apply(small).Unchanged {
				t.Error("applying the delta twice changed something")
			}
		})
	}
}

func TestADeltaCarriesWhatOnlyAnotherRoleHad(t *testing.T) {
	t.Parallel()
	forAgents := func(d *draft) { d.Entries[len(d.Entries)-1].Role = rke2.Agent }
	old := pack(t, "v1.34.3", withFile("/etc/a", "now for all"), forAgents)
	small, _ := deltaOf(t, old, pack(t, "v1.34.3", withFile("/etc/a", "now for all")))
	m := newMachine(t)
	m.apply(old)
	m.wantGone("/etc/a")
	m.apply(small)
	m.wantFile("/etc/a", "now for all")
}

func TestADeltaWithoutItsBaseIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	old := pack(t, "v1.34.3", withImage("the base layer", "first"))
	small, _ := deltaOf(t, old, pack(t, "v1.34.3", withImage("the base layer", "second")))
	needs := "needs " + string(old.Root.Digest)
	newMachine(t).refuses(small, failure.Input, needs, "has no bundle yet")

	other, m := pack(t, "v1.34.3", withImage("another")), newMachine(t)
	m.apply(other)
	m.refuses(small, failure.Input, needs, "runs "+string(other.Root.Digest))

	m.apply(old)
	archive := ocitest.Must(filepath.Glob(m.at(layout.ImagesDir + "/app.*")))[0]
	data := ocitest.Must(os.ReadFile(archive))
	m.must(os.WriteFile(archive, []byte(strings.Replace(string(data), "the base layer", "the bass layer", 1)), 0o644))
	m.refuses(small, failure.Input, needs, "holds it damaged")
}
