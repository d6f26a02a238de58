package diskfile

import (
	"errors"
	"io"

	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
)

// Unpack reads the file as a raw disk, a qcow2 image or an installer, whichever it is.
// It returns what there is to flash, and the list of contents from its ESP.
func (v *Verified) Unpack() (*flash.Image, Contents, error) {
	raw, size := io.ReaderAt(v), v.Size
	if unpacked, err := qcow2.Open(v); err == nil {
		raw, size = unpacked, unpacked.Size()
	} else if !errors.Is(err, qcow2.ErrNotQcow2) {
		return nil, Contents{}, err
	}
	image, err := flash.ReadInstaller(raw, size)
	if errors.Is(err, iso.ErrForeign) {
		image, err = flash.ReadImage(raw, size)
	}
	if err != nil {
		return nil, Contents{}, err
	}
	contents, err := ReadContents(image.ESP())
	return image, contents, err
}
