package oci_test

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

const (
	pulledSize = 300 << 10
	cutAt      = 100 << 10
)

// remote is a registry that holds a bundle, and a folder to pull it into.
type remote struct {
	*faults.Injector
	t           *testing.T
	src         *registry.Repository
	root        oci.Descriptor
	payload     oci.Content
	parent, dir string
	fat         bool
}

func newRemote(t *testing.T, seed byte, parent string) *remote {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	data := make([]byte, pulledSize)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	r := &remote{t: t, payload: oci.NewContent("", data), parent: parent, dir: filepath.Join(parent, "oci")}
	r.Injector = faults.New(memory.New(memory.Logger(log.New(io.Discard, "", 0))))
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	client := registry.New(must(fetch.New(nil, fetch.Options{Backoff: time.Millisecond, Attempts: 2})), registry.Options{})
	ref := must(imageref.Parse(server.Listener.Addr().String() + "/edge"))
	layout, root := ocitest.Write(t, filepath.Join(t.TempDir(), "edge"), data, ocitest.NewSigner(t))
	must(client.Push(t.Context(), layout, root, ref))
	r.src, r.root = client.Direct(ref), root
	return r
}

// pull meets these faults on the way to the payload.
func (r *remote) pull(met ...faults.Fault) (oci.Pulled, error) {
	r.Reset()
	for _, f := range met {
		f.Path = r.payload.Digest.Hex()
		r.Add(f)
	}
	w := must(oci.NewWriter(r.dir))
	defer w.Abort()
	commit := w.Commit
	if r.fat {
		graph, _, err := oci.WalkSigned(r.t.Context(), r.src, r.root)
		check(r.t, err)
		check(r.t, w.RefuseLinks(r.t.Context(), graph.Blobs))
		commit = w.CommitWithoutExchange
	}
	signatures, pulled, err := oci.Pull(r.t.Context(), r.src, r.root, w)
	if err != nil {
		return pulled, err
	}
	return pulled, commit(r.root, signatures)
}

// giveUp leaves the first cutAt bytes of the payload in a part, which it returns.
func (r *remote) giveUp() string {
	r.t.Helper()
	_, err := r.pull(faults.Fault{Kind: faults.Cut, After: cutAt}, faults.Fault{Kind: faults.Status, Code: 503, Skip: 1})
	wantError(r.t, err, failure.Network, "goes on from there")
	// The name is a stored format: a later release finds the part by it.
	return filepath.Join(r.dir, ".bundler-tmp-part1-"+r.payload.Digest.Hex())
}

// finishes checks that a pull succeeds with so many of the payload's bytes on the wire, and leaves only the bundle.
func (r *remote) finishes(want int64, met ...faults.Fault) oci.Pulled {
	r.t.Helper()
	pulled, err := r.pull(met...)
	check(r.t, err)
	if got := r.Bytes(r.payload.Digest.Hex()); got != want {
		r.t.Errorf("%d bytes of the payload were served, want %d", got, want)
	}
	if got := wantOnlyABundle(r.t, r.parent); got.Digest != r.root.Digest {
		r.t.Errorf("the folder holds %s", got.Digest)
	}
	return pulled
}

func TestPullGoesOnWhereItStoppedAndSparesTheOldBundle(t *testing.T) {
	if testing.Short() {
		t.Skip("it pulls several megabytes, four times")
	}
	for _, place := range []string{"new", "replaced", "FAT", "unmovable"} {
		t.Run(place, func(t *testing.T) {
			r := newRemote(t, 1, t.TempDir())
			r.fat = place == "FAT"
			var old oci.Descriptor
			if place != "new" {
				_, old = ocitest.Write(t, r.dir, []byte("old"))
			}
			if place == "unmovable" {
				t.Chdir(r.dir)
			}
			part := must(os.Stat(r.giveUp()))
			if place != "new" {
				layout := must(oci.OpenLayout(r.dir))
				must(oci.VerifyContent(t.Context(), layout, old, nil))
				must(layout.Find(t.Context(), ocitest.ArtifactType, string(old.Digest)))
			}
			pulled := r.finishes(pulledSize - cutAt)
			totals := must(oci.VerifyContent(t.Context(), must(oci.OpenLayout(r.dir)), r.root, nil))
			if pulled.Present < cutAt || pulled.Downloaded < pulledSize-cutAt || pulled.Present+pulled.Downloaded != totals.Bytes {
				t.Errorf("%+v of %d bytes", pulled, totals.Bytes)
			}
			path := oci.BlobPath(r.dir, r.payload.Digest)
			if blob := must(os.Stat(path)); !os.SameFile(part, blob) || blob.Mode() != 0o444 {
				t.Errorf("the part was copied, or has mode %v", blob.Mode())
			}

			if pulled := r.finishes(0); pulled.Present < pulledSize {
				t.Errorf("pulling again: %+v", pulled)
			}
			overwrite(t, path, make([]byte, pulledSize))
			r.finishes(pulledSize)
		})
	}
}

func TestPullTrustsNoPart(t *testing.T) {
	if testing.Short() {
		t.Skip("it pulls several megabytes for each case")
	}
	for name, c := range map[string]struct {
		spoil func(part string, data []byte) error
		want  int64
	}{
		"damaged":  {func(part string, data []byte) error { return os.WriteFile(part, data[1:cutAt+1], 0o644) }, 2*pulledSize - cutAt},
		"too long": {func(part string, data []byte) error { return os.WriteFile(part, slices.Concat(data, data), 0o644) }, pulledSize},
		"whole":    {func(part string, data []byte) error { return os.WriteFile(part, data, 0o444) }, 0},
		"a link":   {func(part string, _ []byte) error { return os.Symlink("../elsewhere", part) }, pulledSize},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemote(t, 1, t.TempDir())
			part := r.giveUp()
			check(t, cmp.Or(os.Remove(part), c.spoil(part, r.payload.Data)))
			r.finishes(c.want)
		})
	}
}

func TestPullGoesOnWithARegistryThatHasNoRanges(t *testing.T) {
	if testing.Short() {
		t.Skip("it pulls several megabytes")
	}
	for _, fault := range []faults.Fault{{Kind: faults.IgnoreRange}, {Kind: faults.Status, Code: http.StatusRequestedRangeNotSatisfiable, Times: 1}} {
		r := newRemote(t, 1, t.TempDir())
		r.giveUp()
		r.finishes(pulledSize, fault)
	}
}

func TestPullKeepsNothingOfADamagedBlobOrOfAnotherBundle(t *testing.T) {
	if testing.Short() {
		t.Skip("it pulls several megabytes")
	}
	r := newRemote(t, 1, t.TempDir())
	stale := newRemote(t, 2, r.parent).giveUp()
	own := r.giveUp()
	_, err := r.pull(faults.Fault{Kind: faults.FlipBit, After: 9})
	wantError(t, err, failure.Verification, "mismatch")
	for _, part := range []string{stale, own} {
		if _, err := os.Stat(part); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", part, err)
		}
	}
	_, err = r.pull(faults.Fault{Kind: faults.Status, Code: http.StatusNotFound})
	wantError(t, err, failure.Verification, "is missing")
}

func TestRivalPullsLeaveOneWholeBundle(t *testing.T) {
	if testing.Short() {
		t.Skip("it pulls several megabytes")
	}
	r := newRemote(t, 1, t.TempDir())
	r.giveUp()
	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			if _, err := r.pull(); err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	wantOnlyABundle(t, r.parent)
}
