package flash

import (
	"io"
	"io/fs"
	"slices"
)

// Clone returns an image that can be personalised without changing img.
func (img *Image) Clone() *Image {
	clone := *img
	clone.patches, clone.secrets = slices.Clone(img.patches), slices.Clone(img.secrets)
	return &clone
}

// ReadAt reads the bytes that a copy gets, including what Personalise and Supply have set.
func (img *Image) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	n := int(min(int64(len(p)), max(img.Size-offset, 0)))
	if err := img.read(p[:n], offset); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
