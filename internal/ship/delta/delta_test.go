package delta_test

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	release = "rke2: {version: v1.35.7+rke2r1}\n"
	repo    = "https://charts.example.com"
	app     = "reg.test/app:v1"
	// large is above all that a bundle makes of its own, so a blob that is missed shows in a total.
	large = 128 << 10
)

func noise(seed byte) string {
	data := make([]byte, large)
	ocitest.Must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return hex.EncodeToString(data)
}

// sections holds the pieces of a profile, each of which has a large payload of another kind.
type sections struct{ addons, files []string }

// newProject publishes all that the sections name.
func newProject(t *testing.T) (*buildtest.Project, sections) {
	p := buildtest.Empty(t)
	p.Registry.Generate(images.Spec{})
	p.Registry.Publish(app, images.Spec{Layers: []string{"base", "app"}, LayerSize: large, Attestation: true})
	p.Registry.Publish("reg.test/nested:v1", images.Spec{Layers: []string{"base", "nested"}, LayerSize: large, Nested: true, Docker: true})

	chart := func(seed byte, name string) map[string]string {
		files := upstream.AppChart(name, "1.0.0", app)
		files["ballast"] = noise(seed)
		return files
	}
	repacked := chart(2, "repacked")
	repacked["values.schema.json"] = `{"properties": {"a": {"$ref": "https://example.com/a.json"}}}`
	p.Must(p.Upstream.Chart(repo, chart(1, "published")))
	p.Must(p.Upstream.Chart(repo, repacked))
	for name, content := range chart(3, "folder") {
		p.Write("folder/"+name, content)
	}
	configMap := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: x%s}\n"
	p.Must(p.Upstream.File("https://example.com/far.yaml", fmt.Appendf(nil, configMap, "far", noise(4))))
	p.Must(p.Upstream.File("https://example.com/mixed.yaml", fmt.Appendf(nil, configMap, "mixed", "")))
	p.Write("near.yaml", fmt.Sprintf(configMap, "near", ""))

	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	for i, name := range []string{"one", "two"} {
		ocitest.Must(io.WriteString(ocitest.Must(w.Create(name)), noise(byte(5+i))))
	}
	p.Must(w.Close())
	download := func(path, name, member string, data []byte) string {
		p.Must(p.Upstream.File("https://example.com/"+name, data))
		return fmt.Sprintf("{path: /opt/%s, url: 'https://example.com/%s', sha256: %s%s}", path, name, store.BlobOf(data).Digest.Hex(), member)
	}
	return p, sections{
		addons: []string{
			"{name: published, repo: '" + repo + "', chart: published, version: 1.0.0, values: {mark: 1}}",
			"{name: repacked, repo: '" + repo + "', chart: repacked, version: 1.0.0, values: {mark: 1}}",
			"{name: folder, chart: ./folder, values: {mark: 1}}",
			"{name: far, namespace: far, manifests: ['https://example.com/far.yaml']}",
			"{name: mixed, namespace: mixed, manifests: ['https://example.com/mixed.yaml', ./near.yaml]}",
		},
		files: []string{
			download("tool", "tool", "", []byte(noise(7)+"\n")),
			download("one", "tools.zip", ", member: one", zipped.Bytes()),
			download("two", "tools.zip", ", member: two", zipped.Bytes()),
			download("all.zip", "tools.zip", "", zipped.Bytes()),
			download("empty", "empty", "", nil),
			"{path: /etc/motd, content: hello}",
		},
	}
}

func (s sections) String() string {
	return "addons: [" + strings.Join(s.addons, ", ") + "]\nfiles: [" + strings.Join(s.files, ", ") + "]\n"
}

// publish gives the upstream the release that head names.
func publish(p *buildtest.Project, head string) {
	p.SetProfile(head)
	p.Publish(large)
}

func build(p *buildtest.Project, text string, update ...string) *buildtest.Built {
	p.SetProfile(text)
	built, err := p.Build(buildtest.Options{Update: update})
	p.Must(err)
	return built
}

func blobsOf(t *testing.T, b *buildtest.Built) []oci.Descriptor {
	graph := ocitest.Must(oci.Walk(t.Context(), b.Source, b.Root))
	for _, manifest := range graph.Manifests {
		graph.Blobs = append(graph.Blobs, manifest.Descriptor)
	}
	return graph.Blobs
}

// since fails the test if the base from old's lock names a blob that old's folder lacks.
// It returns the bytes of next that travel, and how many of those are payloads that old has.
func since(t *testing.T, old, next *buildtest.Built) (base delta.Base, carried, missed int64) {
	t.Helper()
	exact := ocitest.Must(delta.OfArtifact(t.Context(), old.Source, old.Root))
	base = ocitest.Must(delta.OfLock(t.Context(), old.Lock, next.Bundle))
	if base.Lock != exact.Lock || base.Root != "" || exact.Root != old.Root.Digest {
		t.Errorf("from the lock: %q and %q; from the bundle: %q and %q", base.Root, base.Lock, exact.Root, exact.Lock)
	}
	has := func(d store.Digest) bool {
		_, err := os.Stat(filepath.Join(old.Dir, "blobs/sha256", d.Hex()))
		return err == nil
	}
	for _, blob := range old.Lock.Layers() {
		if !has(blob.Digest) {
			t.Errorf("the lock lists %s, which its bundle lacks", blob.Digest)
		}
	}
	for _, blob := range blobsOf(t, next) {
		switch held := has(blob.Digest); {
		case exact.Holds(blob.Digest) != held, base.Holds(blob.Digest) && !held:
			t.Errorf("%s: the old bundle has it: %v; its base says %v, and its lock's %v", blob.Name(), held, exact.Holds(blob.Digest), base.Holds(blob.Digest))
		case base.Holds(blob.Digest):
		case held && blob.MediaType == bundle.PayloadType:
			missed += blob.Size
			fallthrough
		default:
			carried += blob.Size
		}
	}
	return base, carried, missed
}

func TestALockNeverNamesWhatItsBundleLacksAndMissesLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p, all := newProject(t)
	heads := []string{
		release,
		release + "arch: [amd64, arm64]\ncniPlugins: {version: 1.7.1, keep: [1.6.2]}\nimages: {include: [reg.test/nested:v1]}\n",
		"rke2: {version: v1.34.3+rke2r1, install: rpm}\nrpm: {os: el9, rke2Key: " + buildtest.KeyFile + "}\n",
		release + "arch: arm64\ncniPlugins: {version: 1.6.2}\nimages: {include: [" + app + "]}\n",
	}
	for _, head := range slices.Backward(heads) {
		publish(p, head)
	}
	publish(p, heads[1])
	random := rand.New(rand.NewPCG(1, 2))
	some := func(items []string) []string {
		return slices.DeleteFunc(slices.Clone(items), func(string) bool { return random.IntN(2) == 0 })
	}
	var builds []*buildtest.Built
	for i := range 8 {
		p.Must(os.RemoveAll(filepath.Join(p.Dir, buildtest.LockFile)))
		text := heads[i%len(heads)] + sections{some(all.addons), some(all.files)}.String()
		builds = append(builds, build(p, text))
	}
	var worst int64
	for _, next := range builds {
		for _, old := range builds {
			_, _, missed := since(t, old, next)
			worst = max(worst, missed)
		}
	}
	if t.Logf("a lock missed at most %d bytes of payloads", worst); worst > 32<<10 {
		t.Error("that is too much")
	}
}

func TestAChangedValueOrLayerTravelsAlmostAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p, all := newProject(t)
	publish(p, release)
	text := release + all.String()
	const layer = 2 << 20
	p.Registry.Publish(app, images.Spec{Layers: []string{"base", "app"}, LayerSize: layer})
	old := build(p, text)

	base, carried, _ := since(t, old, build(p, strings.ReplaceAll(text, "mark: 1", "mark: 2")))
	if t.Logf("a changed value: %d bytes", carried); carried >= 100<<10 || !slices.Equal(base.Unlisted, []string{"the add-on mixed"}) {
		t.Errorf("that is too much; unlisted: %q", base.Unlisted)
	}
	p.Registry.Publish(app, images.Spec{Layers: []string{"base", "mended"}, LayerSize: layer})
	_, carried, _ = since(t, old, build(p, text, resolve.PartImages))
	if t.Logf("a changed layer of %d bytes: %d bytes", layer, carried); carried < layer || carried > layer*11/10 {
		t.Error("that is not within 1.1 times the layer")
	}
}

func TestADownloadTravelsAgainForARoleThatDidNotGetIt(t *testing.T) {
	t.Parallel()
	p, all := newProject(t)
	publish(p, release)
	tool := store.BlobOf([]byte(noise(7) + "\n")).Digest
	built := map[rke2.Role]*buildtest.Built{}
	for role, key := range map[rke2.Role]string{"": "", rke2.Server: "role: server, ", rke2.Agent: "role: agent, "} {
		built[role] = build(p, release+"files: [{"+key+all.files[0][1:]+"]\n")
	}
	for was, old := range built {
		for is, next := range built {
			if held := ocitest.Must(delta.OfLock(t.Context(), old.Lock, next.Bundle)).Holds(tool); held != (was == "" || was == is) {
				t.Errorf("from the role %q to %q, it counts as held: %v", was, is, held)
			}
		}
	}
}

func TestALockThatListsNoBlobsIsRefused(t *testing.T) {
	t.Parallel()
	input := lock.NewInput("https://example.com/tool", store.BlobOf([]byte("tool")))
	image := lock.Image{Ref: app, Manifests: map[rke2.Arch]store.Digest{rke2.AMD64: input.Digest}}
	on := func(p lock.Platform) map[rke2.Arch]lock.Platform { return map[rke2.Arch]lock.Platform{rke2.AMD64: p} }
	for want, locked := range map[string]*lock.Lock{
		"the packages' metadata":    {Platforms: on(lock.Platform{RPM: &lock.RPM{}})},
		"the download " + input.URL: {Platforms: on(lock.Platform{Files: []lock.Input{input}})},
		"the image " + app:          {Platforms: on(lock.Platform{}), Images: []lock.UsedImage{{Image: image}}},
		"the add-on web":            {Addons: []lock.Addon{{Name: "web", Chart: &lock.Chart{}}}},
	} {
		_, err := delta.OfPins(locked)
		expect.Error(t, err, failure.Input, want)
	}
}

func TestNeitherSideNeedsItsPayloads(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a large bundle")
	}
	t.Parallel()
	p, all := newProject(t)
	publish(p, release)
	built := build(p, release+all.String())
	for _, blob := range blobsOf(t, built) {
		if blob.MediaType == bundle.PayloadType {
			p.Must(os.Remove(filepath.Join(built.Dir, "blobs/sha256", blob.Digest.Hex())))
		}
	}
	image := built.Lock.Images[0]
	exact, base := ocitest.Must(delta.OfArtifact(t.Context(), built.Source, built.Root)), ocitest.Must(delta.OfLock(t.Context(), built.Lock, built.Bundle))
	if !exact.Holds(image.Digest) || !base.Holds(image.Digest) {
		t.Errorf("%s does not count as held", image.Ref)
	}
}

func TestNoBundleIsBuiltWithALockThatListsOtherBlobs(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p, all := newProject(t)
	publish(p, release)
	text := release + sections{all.addons[:4], all.files[1:2]}.String()
	locked := build(p, text).Lock
	saved := string(ocitest.Must(locked.Encode()))
	other := string(store.BlobOf([]byte("other")).Digest)
	refused := func(profile, lockText string, kind error, want string) {
		t.Helper()
		p.SetProfile(profile)
		p.Write(buildtest.LockFile, lockText)
		_, err := p.Build(buildtest.Options{Locked: true})
		expect.Error(t, err, kind, want)
	}
	refused(text, strings.Replace(saved, string(locked.Images[0].Blobs[rke2.AMD64][3].Digest), other, 1), failure.Verification, "the blobs that the lock lists")
	refused(text, strings.Replace(saved, string(locked.Addon("repacked").Delivered.Digest), other, 1), resolve.ErrStale, "the add-on repacked")
	refused(strings.Replace(text, "namespace: far", "namespace: near", 1), saved, resolve.ErrStale, "the add-on far")
	refused(strings.Replace(text, "member: one", "member: two", 1), saved, resolve.ErrStale, "what /opt/one takes")
}

func TestALockThatListsOtherMetadataIsMendedOrRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: v1.34.3+rke2r1, install: rpm}\nrpm: {os: el9, rke2Key: "+buildtest.KeyFile+"}")
	old := p.MustBuild()
	listed := old.Lock.Platforms[rke2.AMD64].RPM.Delivered[0].Digest
	p.Write(buildtest.LockFile, strings.Replace(string(ocitest.Must(old.Lock.Encode())), string(listed), string(store.BlobOf([]byte("other")).Digest), 1))
	for _, p.Cache = range []string{p.Cache, t.TempDir()} {
		_, err := p.Build(buildtest.Options{Locked: true})
		expect.Error(t, err, resolve.ErrStale, "the metadata of the amd64 packages")
	}
	if p.MustBuild().Root.Digest != old.Root.Digest {
		t.Error("the lock was not mended")
	}
}
