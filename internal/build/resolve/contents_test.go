package resolve_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// signedContents returns what a bundle says of its archives: the entries of its tree, and the listings of images.
func signedContents(t *testing.T, built *buildtest.Built) (entries []bundle.Entry, listings []store.Digest) {
	t.Helper()
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	for _, layer := range platform.Layers {
		if contents, ok := bundle.ContentsOf(layer); ok {
			listings = append(listings, contents.Listing)
		}
	}
	return platform.Entries, listings
}

func TestMissingOrWrongContentsInALockNeverReachTheBundle(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	other := store.BlobOf([]byte("other")).Digest
	for name, c := range map[string]struct {
		edit     func([]lock.Contents) []lock.Contents
		warnings int
	}{
		"none": {func([]lock.Contents) []lock.Contents { return nil }, 0},
		"edited and swapped": {func(all []lock.Contents) []lock.Contents {
			all[0].Members[0].Digest, all[3].Members = other, all[3].Members[1:]
			all[1].Of, all[2].Of = all[2].Of, all[1].Of
			return all
		}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := buildtest.New(t, "rke2: {version: 1.34.3}\ncniPlugins: {version: 1.7.1}")
			first, path := p.MustBuild(), filepath.Join(p.Dir, buildtest.LockFile)
			wantEntries, wantListings := signedContents(t, first)
			edited := ocitest.Must(lock.Read(path))
			platform := edited.Platforms[rke2.AMD64]
			platform.Contents = c.edit(platform.Contents)
			edited.Platforms[rke2.AMD64] = platform
			p.Must(edited.Write(path))

			p.Cache = t.TempDir()
			cold := ocitest.Must(p.Build(buildtest.Options{Locked: true}))
			if entries, listings := signedContents(t, cold); !reflect.DeepEqual(entries, wantEntries) || !slices.Equal(listings, wantListings) || len(listings) != 2 {
				t.Errorf("the bundle has other contents: %v, want %v", listings, wantListings)
			}
			if len(p.Warnings) != c.warnings || !edited.Equal(ocitest.Must(lock.Read(path))) {
				t.Errorf("a locked build changed the lock, or warned %q", p.Warnings)
			}
			if warm := ocitest.Must(p.Build(buildtest.Options{Locked: true})); warm.Root.Digest != cold.Root.Digest {
				t.Error("the bundle depends on the cache")
			}
			p.Cache = t.TempDir()
			var update []string
			if c.warnings == 0 {
				if relocked := ocitest.Must(p.Lock()); relocked.Changed || relocked.Downloaded > 0 {
					t.Error("locking downloaded an archive or changed the lock, although no pin is new")
				}
				update = []string{"rke2", "cniPlugins"}
			}
			if !ocitest.Must(p.Lock(update...)).Lock.Equal(first.Lock) {
				t.Error("locking did not restore the contents")
			}
		})
	}
}

func TestImagesDownloadWhileRKE2sArchivesArrive(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.34.3}\nimages: {include: 'reg.test/app:v1'}")
	p.Registry.Publish("reg.test/app:v1", images.Spec{})
	blobs := ocitest.Must(p.Lock()).Lock.Images[0].Blobs[rke2.AMD64]
	p.Must(os.Remove(filepath.Join(p.Dir, buildtest.LockFile)))
	p.Cache = t.TempDir()
	layer := filepath.Join(p.Cache, "blobs", "sha256", blobs[len(blobs)-1].Digest.Hex())

	// The server keeps the core archive back until the image's layer is in the cache.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deadline := time.Now().Add(15 * time.Second)
		for strings.HasSuffix(r.URL.Path, "core.linux-amd64.tar.zst") {
			if _, err := os.Stat(layer); err == nil {
				break
			} else if time.Now().After(deadline) {
				t.Error("the image waited for the archive")
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		p.Upstream.Site.ServeHTTP(w, r)
	}))
	defer server.Close()
	p.Mirror = server.URL
	p.MustBuild()
}
