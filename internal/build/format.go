package build

import (
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
)

// Format is something that a build can be asked to write: FormatBundle, FormatImage or one of diskfile.Formats.
type Format string

// The formats that are OCI layouts.
const (
	FormatBundle Format = "oci"
	FormatImage  Format = "image"
)

// CheckFormats refuses a format that a build cannot write.
func CheckFormats(formats []Format) error {
	for _, f := range formats {
		switch {
		case f == "update":
			return failure.Input.Errorf("an update comes with every disk; choose among --format %s, and find it in DIR/update", words.List(diskfile.Formats))
		case f != FormatBundle && f != FormatImage && !f.IsDisk():
			return failure.Input.Errorf("this bundler cannot write --format %q; choose among oci, image, %s", f, words.List(diskfile.Formats))
		}
	}
	return nil
}

// IsDisk reports whether the format is a disk image.
func (f Format) IsDisk() bool { return slices.Contains(diskfile.Formats, diskfile.Format(f)) }

// outputsOf returns the layouts and the disk images that formats stand for, each once and in a fixed order.
func outputsOf(formats []Format) (layouts []artifact.Kind, disks []diskfile.Format) {
	for _, f := range diskfile.Formats {
		if slices.Contains(formats, Format(f)) {
			disks = append(disks, f)
		}
	}
	if len(formats) == 0 || len(disks) > 0 || slices.Contains(formats, FormatBundle) {
		layouts = append(layouts, artifact.KindBundle)
	}
	if slices.Contains(formats, FormatImage) {
		layouts = append(layouts, artifact.KindImage)
	}
	if len(disks) > 0 {
		layouts = append(layouts, artifact.KindUpdate)
	}
	return layouts, disks
}
