package generation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func archiveOf(name, content string) string {
	return layout.ImagesDir + "/bundler-images.linux-amd64." + store.BlobOf([]byte(name+content)).Digest.Short() + ".tar"
}

// withTag gives the add-on an image in an archive of its own.
func withTag(addon, name, content string) func(*draft) {
	return func(d *draft) {
		digest := store.BlobOf([]byte(content)).Digest
		index := d.put(fmt.Sprintf(`{"manifests": [{"digest": %q, "annotations": {"io.containerd.image.name": %q}}]}`, digest, name))
		d.Entries = append(d.Entries, bundle.NewTar(archiveOf(name, content), 0o644, []bundle.TarMember{{Name: "index.json", Size: index.Size, Digest: index.Digest}}))
		d.Images = append(d.Images, bundle.Image{Ref: name, Source: addon, Digest: digest})
	}
}

func withManifest(addon, content string) func(*draft) {
	return func(d *draft) {
		d.Entries = append(d.Entries, bundle.Entry{Entry: layout.NewFile(layout.ManifestsDir+"/"+addon+".yaml", 0o600, d.put(content)), Role: rke2.Server})
	}
}

const (
	stableTag = "reg.test/app:stable"
	newTag    = "reg.test/other:2"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
)

func (m *machine) wantArchives(want ...string) {
	m.t.Helper()
	var got []string
	for _, line := range m.tree(false) {
		if name, _, _ := strings.Cut(line, " "); strings.HasPrefix(name, layout.ImagesDir+"/bundler-images.") {
			got = append(got, name)
		}
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		m.t.Errorf("RKE2 sees %q, want %q", got, want)
	}
}

func TestStagingHoldsBackOnlyTheArchivesThatWouldMoveATag(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withTag("app", stableTag, "old")))
	next := pack(t, "1.34.3", withTag("app", stableTag, "new"), withTag("app", newTag, "two"))

	dry := m.apply(next, stageOnly, func(o *Options) { o.DryRun = true })
	plan := m.apply(next, stageOnly)
	if !slices.Equal(plan.Retagged, []string{stableTag}) || !sameJSON(dry, plan) {
		t.Errorf("the plan is %+v, and in a dry run %+v", plan, dry)
	}
	m.wantArchives(archiveOf(stableTag, "old"), archiveOf(newTag, "two"))
	if again := m.apply(next, stageOnly); !again.Unchanged {
		t.Errorf("staging again changes %v", again.Changes)
	}

	// With containerd down, only an empty cache makes RKE2 import an archive that it has seen before.
	for _, step := range []struct {
		do   func() Plan
		want []string
	}{
		{func() Plan { return m.do(Activate) }, []string{archiveOf(stableTag, "new"), archiveOf(newTag, "two")}},
		{func() Plan { return m.do(Rollback) }, []string{archiveOf(stableTag, "old")}},
	} {
		m.write(layout.ImageCache().Path, "{seen}")
		step.do()
		m.wantArchives(step.want...)
		m.wantFile(layout.ImageCache().Path, "")
	}
}

func TestADiskHoldsBackOnlyTheArchivesThatWouldMoveATag(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withTag("app", stableTag, "old")))
	archive := func(name, content string) imagestore.Archive {
		return imagestore.Archive{Path: archiveOf(name, content), Images: []imagestore.Image{{Name: name, Digest: store.BlobOf([]byte(content)).Digest}}}
	}
	held, err := HoldBack(t.Context(), m.Host, []imagestore.Archive{archive(stableTag, "old"), archive(stableTag, "new"), archive(newTag, "two")})
	if err != nil || !slices.Equal(held, []string{archiveOf(stableTag, "new")}) {
		t.Errorf("held %q, %v", held, err)
	}
}

func TestWhatStaysStagedAfterARollbackMovesNoTagOfTheOlderGeneration(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withTag("app", stableTag, "old")))
	m.apply(pack(t, "1.34.3", withTag("app", stableTag, "new")))
	m.apply(pack(t, "1.34.3", withTag("app", stableTag, "new"), withTag("app", newTag, "two")), stageOnly)
	m.do(Rollback)
	m.wantArchives(archiveOf(stableTag, "old"), archiveOf(newTag, "two"))
	m.do(Activate)
	m.wantArchives(archiveOf(stableTag, "new"), archiveOf(newTag, "two"))
}

func TestAnAddonThatLeavesIsRememberedOnEveryNodeUntilItIsAbsent(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a whole node several times")
	}
	t.Parallel()
	with := pack(t, "1.34.3", withManifest("app", configMap), withTag("app", stableTag, "old"), withManifest("bundler-namespace-apps", configMap))
	without, later := pack(t, "1.34.3"), pack(t, "1.34.4")
	absent := pack(t, "1.34.4", withManifest("app", rke2.AbsentManifest), withTag("app", newTag, "its delete hook"))
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		m := newMachine(t)
		m.Role, m.Token = role, []byte("token")
		left := func() map[string]int {
			images := map[string]int{}
			for name, each := range ocitest.Must(inspect(m.Host)).state.Left {
				images[name] = len(each)
			}
			return images
		}
		m.apply(with)
		m.apply(without)
		m.wantWarning("app has left the profile")
		m.apply(later)
		if got := left(); len(got) != 1 || got["app"] != 1 || !slices.Contains(m.status().Addons, AddonStatus{Name: "app", Left: true}) {
			t.Errorf("%s: left %v, and the status has %v", role, got, m.status().Addons)
		}
		m.apply(absent)
		// Once it is uninstalled, its entry may go too.
		m.do(Rollback)
		if got := left(); len(got) != 0 || len(m.status().Drift) > 0 {
			t.Errorf("%s: left %v, with the drift %v", role, got, m.status().Drift)
		}
	}
}

func TestAServerThatRecordedNoAddonsKeepsTheImagesThatTheNextBundleLacks(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withManifest("app", configMap), withTag("app", stableTag, "old"), withTag("other", "reg.test/other:1", "one")))
	var state map[string]json.RawMessage
	var current map[string]json.RawMessage
	m.must(json.Unmarshal([]byte(m.Read(stateFile)), &state))
	m.must(json.Unmarshal(state["current"], &current))
	delete(current, "addons")
	state["current"] = ocitest.Must(json.Marshal(current))
	m.write(stateFile, string(ocitest.Must(json.Marshal(state))))

	m.apply(pack(t, "1.34.3", withTag("other", newTag, "two")))
	if kept := ocitest.Must(inspect(m.Host)).state.leftImages(); len(kept) != 1 || kept[0].Name != stableTag {
		t.Errorf("kept %v", kept)
	}
}

func TestStatusListsEachSwitch(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	first := pack(t, "1.34.3")
	m.apply(first)
	m.apply(first)
	m.apply(pack(t, "1.34.4"))
	m.do(Rollback)
	var got []string
	for _, s := range m.status().Switches {
		got = append(got, fmt.Sprint(s.From != nil, s.To.Generation, s.Rollback, s.At.Equal(m.Now)))
	}
	if want := []string{"false 1 false true", "true 2 false true", "true 1 true true"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAManifestThatLosesANamespaceWaitsUntilThatIsProtected(t *testing.T) {
	t.Parallel()
	const (
		namespace  = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: mine}}\n"
		expendable = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: scratch, labels: {" + rke2.PruneLabel + ": 'true'}}}\n"
	)
	m := newMachine(t)
	m.apply(pack(t, "1.34.3", withManifest("app", namespace+expendable)))
	m.apply(pack(t, "1.34.3", withManifest("app", configMap+namespace)))
	m.wantGone(manifest + skipSuffix)
	m.apply(pack(t, "1.34.3", withManifest("app", rke2.AbsentManifest)))
	m.wantFile(manifest+skipSuffix, guardHeader+"Namespace/mine\n")
	if addons := ocitest.Must(Addons(m.Host)); len(addons) != 1 {
		t.Errorf("health would look at %v", addons)
	}

	m.snapshotErr = errors.New("the cluster is down")
	if _, err := LiftGuards(t.Context(), m.Host); err == nil || m.Read(manifest+skipSuffix) == "" {
		t.Errorf("the guard was lifted, with %v", err)
	}
	m.snapshotErr = nil
	if protected, err := LiftGuards(t.Context(), m.Host); err != nil || !slices.Equal(protected, []string{"Namespace/mine"}) {
		t.Errorf("protected %v, %v", protected, err)
	}
	m.wantGone(manifest + skipSuffix)
}

func TestABaselineExcusesOnlyWhatWasUnwell(t *testing.T) {
	t.Parallel()
	var before baseline
	daemons, release := deployed.Fault{Object: "DaemonSet a/b", Workload: true}, deployed.Fault{Object: "release a/b"}
	before.note("one node is off", []deployed.Fault{daemons})
	before.note("never installed", []deployed.Fault{release})
	other := deployed.Fault{Object: "Deployment a/b", Workload: true}
	got := []bool{before.excuses("one node is off", daemons), before.excuses("one node is off", release), before.excuses("one node is off", other), before.excuses("never installed", other)}
	if !slices.Equal(got, []bool{true, false, false, true}) {
		t.Errorf("got %v", got)
	}
}
