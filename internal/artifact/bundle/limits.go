package bundle

import (
	"encoding/json"
	"strconv"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// ShrinkRemedy says what to do about a bundle that has too many parts.
const ShrinkRemedy = "bundle less: shorten images.include, images.lists or files, " +
	"or add to images.exclude the images that never run or that a registry at the site serves"

// These are the sizes of a layer in a manifest and of a member in a config, with a comma but no digits of their size.
var (
	layerSize  = encodedSize(oci.Descriptor{MediaType: PayloadType, Digest: empty.Digest})
	memberSize = encodedSize(TarMember{Name: "blobs/sha256/" + empty.Digest.Hex(), Digest: empty.Digest})
)

func encodedSize[T oci.Descriptor | TarMember | oci.Manifest](value T) int {
	data, _ := json.Marshal(value)
	return len(data)
}

// Tally adds up parts that one architecture of a bundle is known to have, to tell early if it cannot fit.
type Tally struct {
	seen                             map[store.Digest]bool
	layers, manifestSize, configSize int
}

// AddLayer counts a layer, unless it is empty or has been counted.
func (t *Tally) AddLayer(blob store.Blob) {
	if t.seen == nil {
		t.seen = map[store.Digest]bool{empty.Digest: true}
	}
	if !t.seen[blob.Digest] {
		t.seen[blob.Digest] = true
		t.AddGenerated(blob.Size)
	}
}

// AddGenerated counts a layer that differs from every other, and has at least this size.
func (t *Tally) AddGenerated(size int64) {
	t.layers++
	t.manifestSize += layerSize + digits(size)
}

// AddImageBlob counts a blob of an image's archive. The config lists it once for each archive that holds it.
func (t *Tally) AddImageBlob(blob store.Blob) {
	t.AddLayer(blob)
	t.configSize += memberSize + digits(blob.Size)
}

func digits(size int64) int { return len(strconv.FormatInt(size, 10)) }

// Check fails if what has been counted is already over a limit.
func (t *Tally) Check(arch rke2.Arch) error {
	if t.configSize > maxConfigSize {
		return failure.Input.Errorf("the bundle's config for %s would take at least %s to list the layers of each image, and the limit is %s; %s",
			arch, bytesize.Size(int64(t.configSize)), bytesize.Size(maxConfigSize), ShrinkRemedy)
	}
	return checkManifest(arch, "at least ", t.layers, t.manifestSize)
}

func checkManifest(arch rke2.Arch, qualifier string, layers, size int) error {
	if size <= oci.MaxManifestSize {
		return nil
	}
	return failure.Input.Errorf("the bundle would have %s%d layers for %s, over the limit of about %d that fit in the %s that registries allow a manifest; %s",
		qualifier, layers, arch, int64(layers)*oci.MaxManifestSize/int64(size), bytesize.Size(oci.MaxManifestSize), ShrinkRemedy)
}
