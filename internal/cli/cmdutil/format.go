package cmdutil

import (
	"context"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/treeimage"
	"github.com/bundler/bundler/pkg/store"
)

// Format is a value of --format, and the name of its layout in the output folder.
type Format string

// The formats that are OCI layouts.
const (
	FormatBundle Format = "oci"
	formatImage  Format = "image"
	// FormatUpdate comes with every disk, and is not asked for by name.
	FormatUpdate Format = "update"
)

// Formats is in order of preference, for where only one can be pushed or opened.
var Formats = []Format{FormatBundle, formatImage}

// Layouts is all that an output folder may hold.
var Layouts = []Format{FormatBundle, formatImage, FormatUpdate}

// Dir returns the format's place in an output folder.
func (f Format) Dir(output string) string { return filepath.Join(output, string(f)) }

// Noun names the format in messages.
func (f Format) Noun() string {
	if f == FormatBundle {
		return "bundle"
	}
	return string(f)
}

// Kind returns what the format's layout holds.
func (f Format) Kind() Kind {
	return map[Format]Kind{FormatBundle: KindBundle, formatImage: KindImage, FormatUpdate: KindUpdate}[f]
}

func (f Format) Write(ctx context.Context, w *oci.Writer, blobs *store.Store, parts []bundle.Part) (oci.Descriptor, error) {
	if f == formatImage {
		return treeimage.Write(ctx, w, blobs, parts)
	}
	return bundle.Write(w, blobs, parts)
}
