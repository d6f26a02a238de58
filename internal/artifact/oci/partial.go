package oci

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Partial is a Source, such as a delta, that may leave out blobs which its reader should have already.
type Partial interface {
	Source
	// Omits reports whether a blob was left out on purpose.
	Omits(d store.Digest) bool
	// Needs returns an error that tells the user where to get the missing blobs.
	Needs(missing []Descriptor) error
}

// Omits reports whether src is Partial and leaves d out.
func Omits(src Source, d store.Digest) bool {
	partial, ok := src.(Partial)
	return ok && partial.Omits(d)
}

// Require fails if src leaves out any of blobs.
func Require(src Source, blobs []Descriptor) error {
	missing := slices.DeleteFunc(slices.Clone(blobs), func(d Descriptor) bool { return !Omits(src, d.Digest) })
	if len(missing) == 0 {
		return nil
	}
	return src.(Partial).Needs(missing)
}
