package image

import (
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

func TestFetchTakesEachByteOfTheLockedPlatformOnceDespiteCuts(t *testing.T) {
	t.Parallel()
	const size = 200 << 10
	f := newFixture(t)
	var locked []lock.Image
	for _, name := range []string{"one", "two"} {
		f.Publish("example.com/"+name+":v1", images.Spec{Layers: []string{"base", name}, LayerSize: size, Attestation: true})
		locked = append(locked, must(f.pin("example.com/"+name+":v1", rke2.AMD64)))
		f.Publish("example.com/"+name+":v1", images.Spec{})
	}
	f.emptyCache()
	f.connect(true)
	err := f.fetch(locked...)
	wantError(t, err, fetch.ErrOffline, "example.com/one")
	wantError(t, err, fetch.ErrOffline, "example.com/two")

	f.connect(false)
	f.Reset()
	f.Add(faults.Fault{Kind: faults.Cut, Path: "/blobs/", After: size / 3})
	if err := f.fetch(locked...); err != nil {
		t.Fatal(err)
	}
	if got := f.Bytes("/blobs/"); got < 3*size || got > 3*size+size/10 {
		t.Errorf("%d bytes were sent for three layers of %d", got, size)
	}

	for _, offline := range []bool{false, true} {
		f.connect(offline)
		f.Reset()
		if err := f.fetch(locked...); err != nil || f.Requests("") != 0 {
			t.Errorf("from the cache: %v, after %d requests", err, f.Requests(""))
		}
	}
}

func TestFetchRefusesALayerThatIsMissingDamagedOrOfAnotherSize(t *testing.T) {
	t.Parallel()
	parts := images.Spec{Single: true}.Parts(app)
	f := newFixture(t)
	f.Put(app, parts[1:]...)
	good := must(f.pin(app, rke2.AMD64))
	wantError(t, f.fetch(good), failure.Network, repo)

	f.Put(app, parts...)
	f.Add(faults.Fault{Kind: faults.FlipBit, Path: "/blobs/", After: 20})
	wantError(t, f.fetch(good), failure.Verification, repo)
	f.Reset()

	for _, off := range []int64{100, -100} {
		f.emptyCache()
		f.Put(repo+":off", altered(parts, func(m *oci.Manifest) { m.Layers[0].Size += off })...)
		bad := must(f.pin(repo+":off", rke2.AMD64))
		wantError(t, f.fetch(bad), failure.Verification, repo)
		wantError(t, f.fetch(good, bad), failure.Verification, repo)
		wantError(t, f.fetch(bad), failure.Verification, repo)
	}
}

func TestFetchRefusesAManifestThatTheIndexDoesNotGiveTheArchitecture(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Publish(app, images.Spec{})
	pinned := must(f.pin(app, both...))
	pinned.Manifests[rke2.AMD64] = pinned.Manifests[rke2.ARM64]
	wantError(t, f.fetch(pinned), failure.Verification, "bundler lock --update")
}
