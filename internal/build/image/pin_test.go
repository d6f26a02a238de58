package image

import (
	"errors"
	"net/http"
	"reflect"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestPinChoosesWhatEveryMachineOfTheArchitectureRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec         images.Spec
		amd64, arm64 string // the entries of spec.Arches to choose
	}{
		"OCI":            {images.Spec{Attestation: true}, "amd64", "arm64"},
		"Docker":         {images.Spec{Docker: true}, "amd64", "arm64"},
		"nested":         {images.Spec{Nested: true}, "amd64", "arm64"},
		"variants":       {images.Spec{Arches: []string{"amd64/v3", "windows/amd64/", "arm64/v9", "arm/v7", "arm64/v8", "amd64/v1"}}, "amd64/v1", "arm64/v8"},
		"no baseline":    {images.Spec{Arches: []string{"amd64/v2", "386", "arm/v7"}}, "", ""},
		"names of uname": {images.Spec{Arches: []string{"aarch64", "x86_64"}}, "x86_64", "aarch64"},
		"single":         {images.Spec{Single: true, Docker: true, Arches: []string{"arm64"}}, "", "arm64"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			digest := f.Publish(app, c.spec)
			pinned := must(f.pin(app, both...))
			if pinned.Ref != app || pinned.Digest != digest {
				t.Errorf("pinned %+v, not %s", pinned, digest)
			}
			for arch, entry := range map[rke2.Arch]string{rke2.AMD64: c.amd64, rke2.ARM64: c.arm64} {
				if pinned.Has(arch) != (entry != "") || !pinned.Covers(arch) {
					t.Errorf("%s: %+v", arch, pinned)
				} else if entry != "" {
					parts := images.Spec{Single: true, Docker: c.spec.Docker, Arches: []string{entry}}.Parts(app)
					if want := parts[len(parts)-1].Digest; pinned.Manifests[arch] != want {
						t.Errorf("%s: got %s, want %s", arch, pinned.Manifests[arch], want)
					}
				}
			}
			if n := f.Requests("/blobs/"); n > 1 || n == 1 && !c.spec.Single {
				t.Errorf("%d blobs were read", n)
			}
		})
	}
}

func TestAPinOutlivesItsTagAndAsksBeforeItChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	spec := images.Spec{Arches: []string{"amd64"}}
	first := f.Publish(app, spec)
	wide, narrow := must(f.pin(app, both...)), must(f.pin(app, rke2.AMD64))
	f.Publish(app, images.Spec{})
	f.emptyCache()
	f.Reset()

	refusal := errors.New("locked")
	refuse := func(string) error { return refusal }
	if got, err := Pin(t.Context(), f.src, app, both, &wide, refuse); err != nil || !reflect.DeepEqual(got, wide) {
		t.Errorf("unchanged: %+v, %v", got, err)
	}
	for _, arches := range [][]rke2.Arch{both, {rke2.ARM64}} {
		_, err := Pin(t.Context(), f.src, app, arches, &narrow, refuse)
		wantError(t, err, refusal, "")
	}
	_, err := Pin(t.Context(), f.src, app, both[:1], &wide, refuse)
	wantError(t, err, refusal, "")
	if got := must(Pin(t.Context(), f.src, app, both[:1], &wide, allow)); !reflect.DeepEqual(got, narrow) {
		t.Errorf("narrowed: %+v", got)
	}
	if n := f.Requests(""); n != 0 {
		t.Errorf("%d requests", n)
	}
	if got := must(Pin(t.Context(), f.src, app, both, &narrow, allow)); got.Digest != first || !reflect.DeepEqual(got, wide) {
		t.Errorf("widened: %+v", got)
	}
}

func TestOnlyAnAbsentImageIsNotFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, err := f.pin(app, rke2.AMD64)
	wantError(t, err, registry.ErrNotFound, app)

	parts := images.Spec{}.Parts(app)
	f.Put(app, parts[len(parts)-1])
	_, err = f.pin(app, rke2.AMD64)
	wantError(t, err, failure.Network, "known to exist")

	single := images.Spec{Single: true}.Parts(app)
	f.Put(repo+":bare", single[len(single)-1])
	_, err = f.pin(repo+":bare", rke2.AMD64)
	wantError(t, err, failure.Network, "known to exist")

	for _, code := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusBadGateway} {
		f.Reset()
		f.Add(faults.Fault{Kind: faults.Status, Code: code, Path: "/manifests/"})
		_, err = f.pin(app, rke2.AMD64)
		wantError(t, err, failure.Network, app)
	}
}

func TestPinRefusesWhatANodeCouldNotImport(t *testing.T) {
	t.Parallel()
	single := images.Spec{Single: true}.Parts(app)
	deep := images.Spec{}.Parts(app)
	for range maxIndexDepth {
		inner := deep[len(deep)-1]
		deep = altered(append(deep, inner), func(i *oci.Index) { i.Manifests = []oci.Descriptor{inner.Descriptor} })
	}
	for text, c := range map[string]struct {
		kind  failure.Kind
		parts []oci.Content
	}{
		"containerd would refuse": {failure.Verification, altered(images.Spec{}.Parts(app), func(i *oci.Index) { i.Manifests[0].Size += 100 })},
		"with no size":            {failure.Verification, altered(single, func(m *oci.Manifest) { m.Layers[0].Size = 0 })},
		"a chart":                 {failure.Input, altered(single, func(m *oci.Manifest) { m.Config.MediaType = "application/vnd.cncf.helm.config.v1+json" })},
		"a layer is":              {failure.Input, altered(single, func(m *oci.Manifest) { m.Layers[0].MediaType = "application/wasm" })},
		"is foreign": {failure.Input, altered(single, func(m *oci.Manifest) {
			m.Layers[0].MediaType = "application/vnd.docker.image.rootfs.foreign.diff.tar.gzip"
		})},
		"schema 1":         {failure.Input, []oci.Content{oci.NewContent("application/vnd.docker.distribution.manifest.v1+prettyjws", []byte(`{"schemaVersion":1,"fsLayers":[]}`))}},
		"nested more than": {failure.Input, deep},
	} {
		f := newFixture(t)
		f.Put(app, c.parts...)
		_, err := f.pin(app, rke2.AMD64)
		wantError(t, err, c.kind, text)
		wantError(t, err, c.kind, app)
	}
}
