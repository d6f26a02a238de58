package diff_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/ship/diff"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func compare(t *testing.T, old, next diff.Side) *diff.Report {
	return ocitest.Must(diff.Compare(t.Context(), old, next))
}

func asJSON(r *diff.Report) string {
	return string(ocitest.Must(json.MarshalIndent(r, "", "  "))) + "\n"
}

func TestReportsAreAsInTheGoldenFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it packs four bundles")
	}
	t.Parallel()
	may, mayLock := sides(t, false, nil, rke2.AMD64, rke2.ARM64)
	june, juneLock := sides(t, true, nil, rke2.AMD64, rke2.ARM64)
	narrow, _ := sides(t, false, nil, rke2.AMD64)
	other, _ := sides(t, true, nil, rke2.ARM64)
	for name, got := range map[string]string{
		"bundles.txt":   compare(t, may, june).Text(),
		"bundles.md":    compare(t, may, june).Markdown(),
		"bundles.json":  asJSON(compare(t, may, june)),
		"locks.txt":     compare(t, mayLock, juneLock).Text(),
		"same.txt":      compare(t, may, may).Text(),
		"same-lock.txt": compare(t, mayLock, may).Text(),
		"own-lock.json": asJSON(compare(t, may, mayLock)),
		"widened.txt":   compare(t, narrow, may).Text(),
		"disjoint.txt":  compare(t, narrow, other).Text(),
	} {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got != string(ocitest.Must(os.ReadFile(path))) {
			t.Errorf("%s differs; got\n%s", path, got)
		}
	}
}

func TestTextFromABundleStaysText(t *testing.T) {
	t.Parallel()
	const awkward = "a|b\\|`c``<b>[d](e)*@f\x1b[2J\n# g\t\u202e\u2028"
	old, _ := sides(t, false, nil, rke2.AMD64)
	next, _ := sides(t, false, func(c *bundle.Config) {
		c.Name, c.Cluster.Nodes = awkward, append(c.Cluster.Nodes, inventory.Node{Name: awkward, Taints: []string{awkward}})
	}, rke2.AMD64)
	r := compare(t, old, next)
	const spelt = "a|b\\\\|`c``<b>[d](e)*@f\\x1b[2J\\n# g\\t\\u202e\\u2028"
	for got, want := range map[string]string{r.Text(): spelt, r.Markdown(): strings.ReplaceAll(spelt, "|", `\|`) + " ```"} {
		if strings.Count(got, want) != 3 || strings.ContainsFunc(got, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestDowngradesOfImagesAreThoseThatAreBeyondDoubt(t *testing.T) {
	t.Parallel()
	tagged := func(tag string) diff.Side {
		return ocitest.Must(diff.OfLock("", &lock.Lock{Platforms: map[rke2.Arch]lock.Platform{
			rke2.AMD64: {ImageArchives: []lock.ImageArchive{{Images: []string{"reg.test:5000/app:" + tag}}}},
		}}))
	}
	down := func(old, next string) bool { return compare(t, tagged(old), tagged(next)).Images[0].Downgrade }
	for _, rising := range [][2]string{{"1.9", "1.10"}, {"v1", "v2"}, {"v1.34.3-rke2r2", "v1.34.3-rke2r10"}, {"v3.1.0-build20250101", "v3.1.0-build20250202"}, {"1.2-alpine", "1.3"}} {
		if down(rising[0], rising[1]) || !down(rising[1], rising[0]) {
			t.Errorf("%q is not taken to rise", rising)
		}
	}
	for _, tags := range [][2]string{{"1.2", "1.2-alpine"}, {"7.4", "7.4.1"}, {"1234567", "7654321"}, {"latest", "v1"}, {"1.0-g12a4", "1.0-g99a1"}} {
		if down(tags[0], tags[1]) || down(tags[1], tags[0]) {
			t.Errorf("%q have no order", tags)
		}
	}
}

func TestBuiltBundlesAreComparedWithoutTheirPayloads(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	const (
		text = "rke2: {version: v1.35.7+rke2r1}\narch: [amd64, arm64]\nwaive: secret/addons/web/values\n" +
			"addons: [{name: web, repo: 'https://charts.example.com', chart: web, version: 1.0.0, values: {password: first-secret}}]"
		ref = "registry.example.com/web:v1"
	)
	p := buildtest.New(t, text)
	p.Registry.Publish(ref, images.Spec{Layers: []string{"base", "app"}, LayerSize: 200_000})
	old := p.MustBuild()
	p.Registry.Publish(ref, images.Spec{Layers: []string{"base", "mended"}, LayerSize: 200_000})
	p.SetProfile(strings.Replace(text, "first", "second", 1))
	next := ocitest.Must(p.Build(buildtest.Options{Update: []string{resolve.PartImages}}))

	lacking := next.Root.Size
	graph := ocitest.Must(oci.Walk(t.Context(), next.Source, next.Root))
	for _, blob := range graph.Blobs {
		if _, err := os.Stat(filepath.Join(old.Dir, "blobs/sha256", blob.Digest.Hex())); err != nil {
			lacking += blob.Size
		}
	}
	lacking += graph.Manifests[0].Size + graph.Manifests[1].Size
	side := func(b *buildtest.Built) diff.Side {
		for _, blob := range ocitest.Must(oci.Walk(t.Context(), b.Source, b.Root)).Blobs {
			if blob.MediaType == bundle.PayloadType || blob.MediaType == bundle.SBOMType {
				p.Must(os.Remove(filepath.Join(b.Dir, "blobs/sha256", blob.Digest.Hex())))
			}
		}
		return ocitest.Must(diff.OfBundle(t.Context(), "", b.Bundle))
	}
	before, after := side(old), side(next)
	r := compare(t, before, after)
	var paths []string
	for _, c := range r.Files {
		paths = append(paths, filepath.Base(c.Name))
	}
	if r.Carry.Bytes != lacking || len(r.Images) != 1 || len(r.Charts) != 0 || !slices.Equal(paths, []string{"bundler-images.linux-*.*.tar", "web.yaml"}) {
		t.Errorf("the old bundle lacks %d bytes; got\n%s", lacking, asJSON(r))
	}
	if all := r.Text() + r.Markdown() + asJSON(r); strings.Contains(all, "secret") || !strings.Contains(all, "the tag v1 moved") {
		t.Errorf("got\n%s", all)
	}

	oldLock, nextLock := ocitest.Must(diff.OfLock("", old.Lock)), ocitest.Must(diff.OfLock("", next.Lock))
	if carry := compare(t, oldLock, after).Carry; carry.Estimate || carry.Bytes < lacking || carry.Bytes > lacking+32<<10 {
		t.Errorf("from the lock: %+v, against %d", carry, lacking)
	}
	for _, from := range []diff.Side{before, oldLock} {
		if carry := compare(t, from, nextLock).Carry; !carry.Estimate || carry.Bytes < 400_000 || carry.Bytes > lacking {
			t.Errorf("from a %s to the lock: %d, against %d", from.Kind, carry.Bytes, lacking)
		}
	}

	old.Lock.Images[0].Blobs = nil
	_, err := diff.OfLock("old.lock", old.Lock)
	expect.Error(t, err, failure.Input, "old.lock: the lock does not list the blobs of the image "+ref)
}

func TestAnAbsentAddonShowsAsRemovedAndLeavesTheSBOM(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	const text = "rke2: {version: 1.34.3}\naddons: [{name: web, repo: 'https://charts.example.com', chart: web, version: 1.0.0, state: present}]"
	p := buildtest.New(t, text)
	p.Registry.Generate(images.Spec{})
	old := p.MustBuild()
	p.SetProfile(strings.Replace(text, "present", "absent", 1))
	next := p.MustBuild()
	r := compare(t, ocitest.Must(diff.OfLock("", old.Lock)), ocitest.Must(diff.OfLock("", next.Lock)))
	if len(r.Charts) != 1 || r.Charts[0].Kind != diff.Removed || len(r.Settings) != 1 || r.Settings[0].Name != "state of the add-on web" {
		t.Errorf("got\n%s", r.Text())
	}
	platform := ocitest.Must(next.Platforms(t.Context()))[0]
	if listed := string(ocitest.Must(platform.Document(t.Context(), bundle.SBOMType))); strings.Contains(listed, "addon:web") {
		t.Errorf("the SBOM lists a chart that the bundle lacks:\n%s", listed)
	}
}

func TestTheArchivesOfAllImagesAreOneRow(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.34.3}")
	p.Registry.Generate(images.Spec{})
	with := func(refs string) diff.Side {
		p.SetProfile("rke2: {version: 1.34.3}\nimages: {include: [" + refs + "]}")
		return ocitest.Must(diff.OfBundle(t.Context(), "", p.MustBuild().Bundle))
	}
	one, three, other := with("a:1"), with("a:1, b:1, c:1"), with("a:1, b:2, d:1")
	for _, r := range []*diff.Report{compare(t, one, three), compare(t, three, other)} {
		if len(r.Files) != 1 || r.Files[0].Kind != diff.Changed || len(r.Images) < 2 {
			t.Errorf("got\n%s", r.Text())
		}
	}
	if r := compare(t, three, three); len(r.Files) != 0 {
		t.Errorf("got\n%s", r.Text())
	}
}
