// Package archive reads the compressed archives that upstreams publish, within
// stated limits and without touching the host's filesystem.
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

// maxWindow is the largest zstd window that the zstd program reads unasked.
const maxWindow = 128 << 20

// Decompress undoes the compression that name's suffix announces, if any.
func Decompress(r io.Reader, name string) (io.ReadCloser, error) {
	return DecompressWithin(r, name, maxWindow)
}

// DecompressWithin is Decompress for a file whose next reader refuses zstd
// windows above window bytes.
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
