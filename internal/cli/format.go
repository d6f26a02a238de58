package cli

import (
	"context"
	"path/filepath"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/internal/treeimage"
	"github.com/bundler/bundler/pkg/store"
)

// format is a value of --format, and the name of its layout in the output folder.
type format string

const (
	formatBundle format = "oci"
	formatImage  format = "image"
)

// formats is in order of preference, for where only one can be pushed or opened.
var formats = []format{formatBundle, formatImage}

func (f format) dir(output string) string { return filepath.Join(output, string(f)) }

func (f format) noun() string {
	if f == formatImage {
		return "image"
	}
	return "bundle"
}

func (f format) write(ctx context.Context, w *oci.Writer, blobs *store.Store, parts []bundle.Part) (oci.Descriptor, error) {
	if f == formatImage {
		return treeimage.Write(ctx, w, blobs, parts)
	}
	return bundle.Write(w, blobs, parts)
}
