package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const (
	repo = "example.com/team/app"
	app  = repo + ":v1"
)

var both = []rke2.Arch{rke2.AMD64, rke2.ARM64}

func must[T any](value T, err error) T { return ocitest.Must(value, err) }

func allow(string) error { return nil }

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want a %q that says %q", err, kind, text)
	}
	if !errors.Is(kind, registry.ErrNotFound) && errors.Is(err, registry.ErrNotFound) {
		t.Errorf("%v passes for an absent image", err)
	}
}

// fixture is a registry, and a cache that reads from it.
type fixture struct {
	*images.Registry
	t   *testing.T
	src Sources
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Registry: images.Start(t), t: t}
	f.emptyCache()
	return f
}

func (f *fixture) emptyCache() {
	blobs := must(store.Open(f.t.TempDir()))
	f.t.Cleanup(func() { _ = blobs.Close() })
	f.src.Store = blobs
	f.connect(false)
}

func (f *fixture) connect(offline bool) {
	f.src.Fetcher = must(fetch.New(f.src.Store, fetch.Options{Offline: offline, Backoff: time.Millisecond, Attempts: 2}))
	f.src.Registries = registry.New(f.src.Fetcher, registry.Options{Mirrors: []registry.Mirror{must(registry.ParseMirror(f.Mirror()))}})
}

func (f *fixture) pin(ref string, arches ...rke2.Arch) (lock.Image, error) {
	return Pin(f.t.Context(), f.src, ref, arches, nil, allow)
}

func (f *fixture) fetch(images ...lock.Image) error { return Fetch(f.t.Context(), f.src, images) }

// archives pins refs for amd64, and returns the files that a node gets.
func (f *fixture) archives(refs ...string) (archives []archive) {
	f.t.Helper()
	var locked []lock.Image
	for _, ref := range refs {
		locked = append(locked, must(f.pin(ref, rke2.AMD64)))
	}
	if err := f.fetch(locked...); err != nil {
		f.t.Fatal(err)
	}
	entries := must(Archives(f.src.Store, locked, rke2.AMD64))
	platform := must(bundle.Part{Config: bundle.Config{Entries: entries}}.Open(f.src.Store))
	err := platform.Contents(f.t.Context(), entries, func(entry bundle.Entry, r io.Reader) error {
		a := archive{path: entry.Path, data: must(io.ReadAll(r)), files: map[string][]byte{}}
		for members := tar.NewReader(bytes.NewReader(a.data)); ; {
			header, err := members.Next()
			if err == io.EOF {
				archives = append(archives, a)
				return nil
			} else if err != nil {
				return err
			}
			a.order, a.files[header.Name] = append(a.order, header.Name), must(io.ReadAll(members))
		}
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return archives
}

type archive struct {
	path  string
	data  []byte
	order []string
	files map[string][]byte
}

// names returns what containerd would call the archive's images.
func (a archive) names() map[string]store.Digest {
	names := map[string]store.Digest{}
	for _, d := range decode[oci.Index](a.files["index.json"]).Manifests {
		names[d.Annotations["io.containerd.image.name"]] = d.Digest
	}
	return names
}

func decode[T any](data []byte) T {
	var value T
	err := json.Unmarshal(data, &value)
	return must(value, err)
}

// altered returns parts with the last, an index or a manifest, changed.
func altered[T oci.Index | oci.Manifest](parts []oci.Content, change func(*T)) []oci.Content {
	last := parts[len(parts)-1]
	value := decode[T](last.Data)
	change(&value)
	return append(slices.Clone(parts[:len(parts)-1]), oci.NewContent(last.MediaType, must(json.Marshal(value))))
}

// TestMain hides the logins of whoever runs the tests.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "logins"))
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.Setenv("DOCKER_CONFIG", dir); err != nil {
		panic(err)
	}
	m.Run()
}
