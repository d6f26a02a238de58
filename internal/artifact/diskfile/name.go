package diskfile

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Format is a value of --format, and the suffix of its file.
type Format string

// The formats of a disk image.
const (
	Raw   Format = "raw"
	Qcow2 Format = "qcow2"
	// ISO is an installer that holds the disk.
	ISO Format = "iso"
)

// Formats lists the formats in the order in which a build writes them.
var Formats = []Format{Raw, Qcow2, ISO}

// File names the image that a build of the named profile writes.
func (f Format) File(name string, arch rke2.Arch) string {
	return fmt.Sprintf("%s-%s.%s", name, arch, f)
}

// IsBuilt reports whether file is named like an image that a build writes.
func IsBuilt(file string) bool {
	for _, arch := range []rke2.Arch{rke2.AMD64, rke2.ARM64} {
		for _, format := range Formats {
			if strings.HasSuffix(file, format.File("", arch)) {
				return true
			}
		}
	}
	return false
}
