package oci

import "errors"

// WithoutExchange makes w act as on a filesystem that cannot swap folders.
func (w *Writer) WithoutExchange() *Writer {
	w.exchange = func(_, _ string) error { return errors.ErrUnsupported }
	return w
}

// WithoutLinks makes w act as on FAT.
func (w *Writer) WithoutLinks() *Writer {
	w.link = func(_, _ string) error { return errors.ErrUnsupported }
	return w.WithoutExchange()
}
