package bundle

import (
	"maps"
	"strconv"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

// These annotations of a layer say what an image archive holds. They are not in the config, because a node's program
// refuses a config with keys that it does not know, and can install the bundle without them.
const (
	annotationListing = "bundler.images.listing"
	annotationSize    = "bundler.images.size"
)

func withContents(layer oci.Descriptor, c archive.Contents) oci.Descriptor {
	if c == (archive.Contents{}) {
		return layer
	}
	annotations := map[string]string{annotationListing: string(c.Listing), annotationSize: strconv.FormatInt(c.Size, 10)}
	maps.Copy(annotations, layer.Annotations)
	layer.Annotations = annotations
	return layer
}

// ContentsOf returns what the bundle says that a layer holds, if that is one of RKE2's image archives. Any archive with
// these contents can stand for the layer.
func ContentsOf(layer oci.Descriptor) (archive.Contents, bool) {
	listing, listingErr := store.ParseDigest(layer.Annotations[annotationListing])
	size, sizeErr := strconv.ParseInt(layer.Annotations[annotationSize], 10, 64)
	if listingErr != nil || sizeErr != nil {
		return archive.Contents{}, false
	}
	return archive.Contents{Listing: listing, Size: size}, true
}
