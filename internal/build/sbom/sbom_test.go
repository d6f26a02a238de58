package sbom_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/sbomtest"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func sampleLock() *lock.Lock { return ocitest.Must(lock.Read("../../../testdata/v1/lock/v1.lock")) }

func describe(arch rke2.Arch) []byte {
	images := []bundle.Image{{Ref: "docker.io/rancher/rke2-runtime:v1.34.3-rke2r1", Source: "rke2"}}
	return ocitest.Must(sbom.CycloneDX(sbom.Input{Config: &bundle.Config{Name: "edge", Arch: arch, Images: images}, Lock: sampleLock()}))
}

func TestDocumentMeetsTheSchemaAndHoldsNothingThatVaries(t *testing.T) {
	t.Parallel()

	for _, arch := range sampleLock().Arches() {
		data := describe(arch)
		if err := sbomtest.Validate(data); err != nil {
			t.Errorf("%s: %v", arch, err)
		}
		if !bytes.Equal(data, describe(arch)) || bytes.Contains(data, []byte("timestamp")) || bytes.Contains(data, []byte("serialNumber")) {
			t.Errorf("%s: the document varies:\n%s", arch, data)
		}
	}
}

func TestEveryPayloadIsListedWithItsHashAndPackageURL(t *testing.T) {
	t.Parallel()
	const release, image = "pkg:github/rancher/rke2@v1.34.3%2Brke2r1", "pkg:oci/rke2-runtime?repository_url=docker.io%2Francher%2Frke2-runtime&tag=v1.34.3-rke2r1"
	for arch, want := range map[rke2.Arch][]string{
		rke2.AMD64: {release, "pkg:github/containernetworking/plugins@v1.7.1", image},
		rke2.ARM64: {release, "pkg:rpm/rke2/rke2-server@1.34.3~rke2r1-0.el9?arch=aarch64", image},
	} {
		var bom cdx.BOM
		if err := json.Unmarshal(describe(arch), &bom); err != nil {
			t.Fatal(err)
		}
		var purls []string
		hashes := map[string]string{}
		for _, component := range *bom.Components {
			if component.PackageURL != "" {
				purls = append(purls, component.PackageURL)
			}
			if component.Hashes != nil {
				hashes[component.BOMRef] = (*component.Hashes)[0].Value
			}
		}
		if !slices.Equal(purls, want) {
			t.Errorf("%s: got %q", arch, purls)
		}
		for _, input := range sampleLock().Platforms[arch].Inputs() {
			if input.URL != rke2.KeyURL && hashes[input.URL] != input.Digest.Hex() {
				t.Errorf("%s is listed with the hash %q", input.URL, hashes[input.URL])
			}
		}
	}
}
