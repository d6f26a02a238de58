package artifact

import (
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
)

// UnpackDisk reads a verified file as a raw disk, a qcow2 image or an installer, whichever it is.
// It returns what there is to flash, and the list of contents from its ESP.
func UnpackDisk(v *diskfile.Verified) (*flash.Image, diskfile.Contents, error) {
	raw, size := io.ReaderAt(v), v.Size
	if unpacked, err := qcow2.Open(v); err == nil {
		raw, size = unpacked, unpacked.Size()
	} else if !errors.Is(err, qcow2.ErrNotQcow2) {
		return nil, diskfile.Contents{}, err
	}
	image, err := flash.ReadInstaller(raw, size)
	if errors.Is(err, iso.ErrForeign) {
		image, err = flash.ReadImage(raw, size)
	}
	if err != nil {
		return nil, diskfile.Contents{}, err
	}
	contents, err := diskfile.ReadContents(image.ESP())
	if err == nil && image.Table != nil && image.Size < contents.DriveSize {
		image, err = enlarge(image, raw, contents.DriveSize)
	}
	return image, contents, err
}

// enlarge gives a raw image that ends before os.size the data partition that it has in the other formats.
func enlarge(image *flash.Image, raw io.ReaderAt, size int64) (*flash.Image, error) {
	enlarged, err := image.Table.Enlarged(raw, size)
	if err != nil {
		return nil, err
	}
	return flash.ReadImage(enlarged, size)
}
