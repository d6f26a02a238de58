package treeimage

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func must[T any](value T, err error) T { return ocitest.Must(value, err) }

type fixture struct {
	t     testing.TB
	blobs *store.Store
}

func newFixture(t testing.TB) fixture {
	blobs := must(store.Open(t.TempDir()))
	t.Cleanup(func() { _ = blobs.Close() })
	return fixture{t, blobs}
}

func (f fixture) file(path, content string) bundle.Entry {
	return bundle.Entry{Entry: layout.NewFile(path, 0o644, must(f.blobs.Put(strings.NewReader(content))))}
}

// write returns the layers of a server's image.
func (f fixture) write(entries ...bundle.Entry) (*oci.Layout, []oci.Descriptor, error) {
	ctx, dir := f.t.Context(), filepath.Join(f.t.TempDir(), "image")
	w := must(oci.NewWriter(dir))
	defer w.Abort()
	root, err := Write(ctx, w, f.blobs, []bundle.Part{{Config: bundle.Config{Arch: rke2.ARM64, RKE2: bundle.RKE2{Role: rke2.Server}, Entries: entries}}})
	if err == nil {
		err = w.Commit(root, nil)
	}
	if err != nil {
		return nil, nil, err
	}
	src := must(oci.OpenLayout(dir))
	index := must(oci.ReadJSON[oci.Index](ctx, src, root, oci.MaxManifestSize))
	return src, must(oci.ReadJSON[oci.Manifest](ctx, src, index.Manifests[0], oci.MaxManifestSize)).Layers, nil
}

func TestEachLayerHoldsItsFoldersAsTheTreeHasThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	owned, agents := f.file("/etc/motd", "hello"), f.file("/etc/agent", "")
	owned.Owner, owned.Group, owned.Mode, agents.Role = "1000", "root", 0o4750, rke2.Agent
	src, layers, err := f.write(owned, agents, f.file("/data/images/a.tar.zst", strings.Repeat("a", minOwnLayer)),
		bundle.Entry{Entry: layout.Entry{Path: "/data/images", Type: layout.Dir, Mode: 0o750, Group: "7"}},
		bundle.Entry{Entry: layout.Entry{Path: "/etc/link", Type: layout.Symlink, Link: "motd"}})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, layer := range layers {
		r := must(src.Open(t.Context(), layer))
		defer r.Close()
		members := tar.NewReader(must(gzip.NewReader(r)))
		for h, err := members.Next(); err != io.EOF; h, err = members.Next() {
			fmt.Fprintf(&got, "%s>%s %o %d:%d %d\n", must(h, err).Name, h.Linkname, h.Mode, h.Uid, h.Gid, h.Size)
		}
		got.WriteString("\n")
	}
	const folders = "data/> 755 0:0 0\ndata/images/> 750 0:7 0\n"
	if want := folders + "data/images/a.tar.zst> 644 0:0 1048576\n\n" +
		folders + "etc/> 755 0:0 0\netc/link>motd 777 0:0 0\netc/motd> 4750 1000:0 5\n\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestVersionsShareLargePayloadsAndOnlyPlainOnesAreCompressed(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("a", 2*minOwnLayer)
	var versions [][]oci.Descriptor
	for _, motd := range []string{"one", "two"} {
		f := newFixture(t)
		_, layers, err := f.write(f.file("/a.zst", large), f.file("/program", large), f.file("/motd", motd))
		if err != nil || len(layers) != 3 {
			t.Fatalf("%d layers: %v", len(layers), err)
		}
		versions = append(versions, layers)
	}
	for i, shared := range []bool{true, true, false} {
		if (versions[0][i].Digest == versions[1][i].Digest) != shared {
			t.Errorf("layer %d: shared should be %t", i, shared)
		}
	}
	if stored, packed := versions[0][0].Size, versions[0][1].Size; stored < int64(len(large)) || packed > minOwnLayer/10 {
		t.Errorf("the layers have %d and %d bytes", stored, packed)
	}
}

func TestManyPayloadsStayWithinTheLayersThatARuntimeStacks(t *testing.T) {
	t.Parallel()
	var entries []bundle.Entry
	for i := range 200 {
		entries = append(entries, bundle.Entry{Entry: layout.Entry{Path: fmt.Sprintf("/%d.rpm", i), Type: layout.File, Size: minOwnLayer + int64(i)}})
	}
	layers := must(plan(entries))
	if rest := layers[len(layers)-1]; len(layers) != maxLayers || len(rest.entries) != 200-(maxLayers-1) || layers[0].entries[0].Path != "/199.rpm" {
		t.Errorf("%d layers, the last with %d entries", len(layers), len(rest.entries))
	}
}

func TestWhatAnImageCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	named := f.file("/etc/motd", "hello")
	named.Group = "wheel"
	for text, entry := range map[string]bundle.Entry{`the group "wheel"`: named, "deletes a file": f.file("/etc/.wh.passwd", "")} {
		if _, _, err := f.write(entry); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

// Bytes allocated should not grow with the payload.
func BenchmarkWrite(b *testing.B) {
	for _, size := range []int64{16 << 20, 256 << 20} {
		b.Run(fmt.Sprintf("%dMiB", size>>20), func(b *testing.B) {
			f := newFixture(b)
			blob := must(f.blobs.Put(io.LimitReader(rand.NewChaCha8([32]byte{}), size)))
			entry := bundle.NewTar("/images.tar", 0o644, []bundle.TarMember{{Name: "layer", Size: size, Digest: blob.Digest}})
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := f.write(entry); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
