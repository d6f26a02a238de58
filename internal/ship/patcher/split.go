package patcher

import "io"

// Split returns the sizes of the ranges that a Maker cuts a tar into, or nil if content is no tar. A caller can so keep
// from the Maker the members that have not changed.
func Split(content *io.SectionReader) (sizes []int64, err error) {
	if form, err := formOf(content, 0); !form.tar {
		return nil, err
	}
	for p := range parts(content) {
		sizes = append(sizes, p.size)
	}
	return sizes, nil
}
