// Package archive reads upstream's compressed archives, within size limits and without writing to the filesystem.
package archive

import (
	"bufio"
	"compress/bzip2"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxWindow is the largest window that the zstd command accepts by default.
const maxWindow = 128 << 20

// Decompress decompresses r according to the suffix of name. Any other suffix means no compression.
func Decompress(r io.Reader, name string) (io.ReadCloser, error) {
	return DecompressWithin(r, name, maxWindow)
}

// DecompressWithin is Decompress with a different limit on the zstd window.
func DecompressWithin(r io.Reader, name string, window uint64) (io.ReadCloser, error) {
	r = bufio.NewReaderSize(r, 64<<10)
	switch strings.ToLower(path.Ext(name)) {
	case ".gz", ".tgz":
		return gzip.NewReader(r)
	case ".zst", ".tzst":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(window))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case ".xz", ".txz":
		plain, err := xz.NewReader(r)
		return io.NopCloser(plain), err
	case ".bz2", ".tbz":
		return io.NopCloser(bzip2.NewReader(r)), nil
	}
	return io.NopCloser(r), nil
}

// sniffSize is the number of bytes that Suffix looks at.
const sniffSize = 10

// Suffix returns the file suffix of the compression that the first ten bytes of a file show, or "" for none.
func Suffix(start []byte) string {
	switch text := string(start); {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return ".gz"
	case strings.HasPrefix(text, "\x28\xb5\x2f\xfd"), len(text) > 3 && text[0]&0xf0 == 0x50 && text[1:4] == "\x2a\x4d\x18":
		return ".zst"
	case strings.HasPrefix(text, "\xfd7zXZ\x00"):
		return ".xz"
	case strings.HasPrefix(text, "BZh") && strings.Contains(text, "1AY&SY"):
		return ".bz2"
	}
	return ""
}

// Sniff is Decompress that detects the compression from the content.
func Sniff(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	start, err := buffered.Peek(sniffSize)
	if err != nil && err != io.EOF {
		return nil, err
	}
	return Decompress(buffered, Suffix(start))
}
