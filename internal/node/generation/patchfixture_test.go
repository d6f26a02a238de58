package generation

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// programOf returns bytes that do not compress, and that differ in a few places from one month to the next.
func programOf(name string, month int) []byte {
	data := make([]byte, 96<<10)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(data) // it never fails
	for i := 0; i < len(data); i += 10_000 {
		data[i] += byte(month)
	}
	return data
}

func layerOf(name string, content []byte) []byte {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
	ocitest.Must(w.Write(content))
	_ = w.Close()
	return layer.Bytes()
}

// series builds one profile month after month, through the whole build.
type series struct {
	*buildtest.Project
	t      *testing.T
	arches []rke2.Arch
}

func newSeries(t *testing.T, arches ...rke2.Arch) series {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	return series{buildtest.Empty(t), t, append([]rke2.Arch{rke2.AMD64}, arches...)}
}

// month builds with that month's RKE2, CNI plugins, image and file. more is added to the profile's files. In odd
// months, RKE2's archive has gzip layers.
func (s series) month(n int, more ...string) *buildtest.Built {
	s.t.Helper()
	tag, plugins, image := fmt.Sprintf("v1.34.%d+rke2r1", 3+n), fmt.Sprint("1.7.", n), fmt.Sprint("registry.example.com/app:", n)
	s.Must(s.Upstream.Release(upstream.Release{
		Tag: tag, Arches: s.arches, Sets: []rke2.ImageSet{"core"}, Program: programOf("rke2", n), GzipLayers: n%2 == 1,
		Runnable: map[string]upstream.Runnable{
			"hardened-kubernetes": {Layer: layerOf("kubelet", programOf("kubelet", n))},
			"hardened-etcd":       {Layer: layerOf("etcd", programOf("etcd", 0))},
		},
	}))
	var arches []string
	for _, arch := range s.arches {
		arches = append(arches, string(arch))
		s.Must(s.Upstream.CNIPlugins(plugins, arch, map[string][]byte{"bridge": programOf("bridge"+string(arch), n), "loopback": programOf("loopback", 0)}))
	}
	s.Registry.Publish(image, images.Spec{Layers: []string{"app"}, Program: programOf("app", n)})
	s.Write("tool", string(programOf("tool", n)))
	s.SetProfile(fmt.Sprintf("arch: [%s]\nrke2: {version: %s}\nnetwork: {provider: none}\ncniPlugins: {version: %s}\nimages: {include: [%q]}\nfiles: [%s]",
		strings.Join(arches, ", "), tag, plugins, image, strings.Join(append([]string{"{path: /opt/tool, from: ./tool}"}, more...), ", ")))
	return s.MustBuild()
}

// patchOf exports next as a patch, and opens that. It also returns the file's path.
func patchOf(t *testing.T, old, next *buildtest.Built) (*buildtest.Built, string) {
	t.Helper()
	var content bytes.Buffer
	replaces, err := delta.PatchBundle(t.Context(), old.Bundle, next.Bundle, patchOptions(t, old, next), &content)
	if err != nil {
		t.Fatal(err)
	}
	return exportPatch(t, old, next, content.Bytes(), replaces)
}

func patchOptions(t *testing.T, old, next *buildtest.Built) delta.PatchOptions {
	base := ocitest.Must(delta.OfBundle(t.Context(), old.Bundle, next.Bundle))
	return delta.PatchOptions{Dir: t.TempDir(), Holds: base.Holds, Stepf: func(string, ...any) {}, Warnf: t.Errorf}
}

func exportPatch(t *testing.T, old, next *buildtest.Built, content []byte, replaces map[store.Digest]bool) (*buildtest.Built, string) {
	since := &export.Since{Base: export.Base{Digest: old.Root.Digest}, Holds: patchOptions(t, old, next).Holds, Patch: &export.Patch{Content: sectionOf(content), Replaces: replaces}}
	path := filepath.Join(t.TempDir(), "patch.tar")
	ocitest.Must(ocitest.Must(export.NewPlan(t.Context(), next.Source, next.Root, since)).Save(t.Context(), path, 0, userfile.Guard{}, nil))
	return openExport(t, path, next), path
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func openExport(t *testing.T, path string, of *buildtest.Built) *buildtest.Built {
	opened := ocitest.Must(export.Open(t.Context(), path))
	t.Cleanup(func() { _ = opened.Close() })
	return &buildtest.Built{Bundle: ocitest.Must(bundle.Open(t.Context(), opened, of.Root)), Key: of.Key}
}

func entryOf(t *testing.T, b *buildtest.Built, matches func(bundle.Entry) bool) (*bundle.Platform, bundle.Entry) {
	platform := ocitest.Must(b.Platform(t.Context(), rke2.AMD64))
	return platform, platform.Entries[slices.IndexFunc(platform.Entries, matches)]
}

// core returns the active generation's file for RKE2's image archive.
func (m *machine) core() file {
	files := ocitest.Must(inspect(m.Host)).state.Current.Files
	return files[slices.IndexFunc(files, file.mayBeRepacked)]
}

// blobsOf returns the listing, the configs and the unpacked layers of an image archive.
func blobsOf(t *testing.T, content string) map[store.Digest][]byte {
	space := ocitest.Must(scratch.New(t.TempDir()))
	defer space.Close()
	blobs := map[store.Digest][]byte{}
	for digest, blob := range ocitest.Must(repack.Unpack(strings.NewReader(content), "core.tar.zst", space, func(store.Digest) bool { return true })) {
		blobs[digest] = ocitest.Must(io.ReadAll(blob))
	}
	return blobs
}

// wantRuns checks that the node has what the whole bundle gives, except for the packing of RKE2's archive.
func (m *machine) wantRuns(t *testing.T, b *buildtest.Built) {
	t.Helper()
	status := m.status()
	if status.Digest != b.Root.Digest || status.Check() != nil {
		t.Fatalf("the node runs %s, want %s: %v", status.Digest, b.Root.Digest, status.Check())
	}
	whole := b.Extract(t, m.Arch, status.Role)
	for _, entry := range ocitest.Must(ocitest.Must(b.Platform(t.Context(), m.Arch)).Tree(status.Role)) {
		switch {
		case entry.Size == 0 || entry.Path == rke2.ConfigFile:
		case bundlepatch.IsImageArchive(entry):
			if !maps.EqualFunc(blobsOf(t, m.Read(entry.Path)), blobsOf(t, whole.Read(entry.Path)), bytes.Equal) {
				t.Errorf("%s holds other images than upstream's", entry.Path)
			}
		case m.Read(entry.Path) != whole.Read(entry.Path):
			t.Errorf("%s differs from the bundle's", entry.Path)
		}
	}
}

// damage changes a byte of a file in place, and so of its hard links too.
func (m *machine) damage(name string) {
	data := []byte(m.Read(name))
	data[len(data)/2]++
	m.must(os.WriteFile(m.at(name), data, 0o644))
}

// joined opens the export at path as --base does.
func joined(t *testing.T, path string, of, base *buildtest.Built) *buildtest.Built {
	opened := openExport(t, path, of)
	if err := opened.Source.(*export.Export).Join(t.Context(), base.Source, base.Root); err != nil {
		t.Fatal(err)
	}
	return opened
}

// withArchiveOf adds RKE2's image archive of another bundle, and what that says about it.
func withArchiveOf(t *testing.T, b *buildtest.Built) func(*draft) {
	return func(d *draft) {
		platform, entry := entryOf(t, b, bundlepatch.IsImageArchive)
		d.put(b.Extract(t, rke2.AMD64, rke2.Server).Read(entry.Path))
		d.add(entry.Entry)
		d.contents[entry.Digest], _ = bundle.ContentsOf(platform.Layer(entry.Digest))
	}
}
