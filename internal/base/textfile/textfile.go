// Package textfile reads text that a person saved, and returns it as plain UTF-8. Editors on Windows put a
// byte-order mark in front, or write UTF-16. Decode here once, where the file comes in, and nowhere after that.
package textfile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bundler/bundler/internal/base/bytesize"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Reader decodes r as it is read.
func Reader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// Decode decodes a whole file. Bytes with no byte-order mark are returned as they are, text or not.
func Decode(data []byte) []byte {
	// The decoder replaces invalid input with U+FFFD, and never fails.
	text, _, _ := transform.Bytes(decoder(), data)
	return text
}

// Read decodes all of r. More than limit bytes of text give an error that is bytesize.ErrTooLarge.
func Read(r io.Reader, limit int64) ([]byte, error) { return bytesize.ReadAll(Reader(r), limit) }

// ReadFile decodes the named file, which may hold at most limit bytes.
func ReadFile(name string, limit int64) ([]byte, error) {
	data, err := bytesize.ReadFile(name, limit)
	return Decode(data), err
}
