package uki

import (
	"bytes"
	"errors"
)

// CutSignatures returns a copy of an EFI program without its table of signatures, and that table, which may be empty.
func CutSignatures(image []byte) (bare, table []byte, err error) {
	l, err := readLayout(image, nil)
	if err != nil {
		return nil, nil, err
	}
	start, size := field(image, l.opt+optSignature), field(image, l.opt+optSignature+4)
	if size == 0 {
		start = int64(len(image))
	}
	if start < l.fileEnd || start+size != int64(len(image)) {
		return nil, nil, errors.New("its signatures are not at its end")
	}
	bare = bytes.Clone(image[:start])
	le.PutUint64(bare[l.opt+optSignature:], 0)
	return bare, image[start:], nil
}
