package registry

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Compression is the media type of a layer that Compress makes.
type Compression string

// Zstd is smaller and quicker than Gzip, which older clients need.
const (
	Zstd Compression = v1.MediaTypeImageLayerZstd
	Gzip Compression = v1.MediaTypeImageLayerGzip
)

// ErrZstdRefused marks the refusal of a manifest with a layer that Compress made with Zstd. Some registries take only
// the media types on a list.
var ErrZstdRefused = errors.New("the registry may not take zstd layers")

// blameZstd adds ErrZstdRefused to the error from storing m, if that may be its cause.
func blameZstd(m oci.Content, err error) error {
	doc, _ := m.Decode()
	ours := func(layer oci.Descriptor) bool {
		return layer.MediaType == string(Zstd) && layer.Annotations[annotationUnpacks] != ""
	}
	if code := statusOf(err); code != http.StatusBadRequest && code != http.StatusUnsupportedMediaType || !slices.ContainsFunc(doc.Layers, ours) {
		return err
	}
	return fmt.Errorf("%w; %w", err, ErrZstdRefused)
}

// zstdWindow is the largest that the format recommends, and so one that every decoder accepts.
const zstdWindow = 8 << 20

// annotationUnpacks holds "COMPRESSED=PLAIN", two digests, so that a later push knows the layer whichever compressor it
// has. The first is repeated from the descriptor, because a tool that replaces a layer may copy its annotations.
const annotationUnpacks = "bundler.unpacks"

func (c Compression) describe(packed store.Blob, plain store.Digest) oci.Descriptor {
	note := string(packed.Digest) + "=" + string(plain)
	return oci.Descriptor{MediaType: string(c), Digest: packed.Digest, Size: packed.Size, Annotations: map[string]string{annotationUnpacks: note}}
}

// plainDigest returns what a layer unpacks to, if its descriptor says so.
func plainDigest(layer oci.Descriptor) (store.Digest, bool) {
	if layer.MediaType == v1.MediaTypeImageLayer {
		return layer.Digest, true
	}
	plain, ok := strings.CutPrefix(layer.Annotations[annotationUnpacks], string(layer.Digest)+"=")
	return store.Digest(plain), ok && plain != ""
}

// standsFor reports whether a layer has this digest, or is known to unpack to it.
func standsFor(layer oci.Descriptor, digest store.Digest) bool {
	plain, known := plainDigest(layer)
	return layer.Digest == digest || known && plain == digest
}

// compressing returns an opener of the compressed stream, whose bytes depend only on the content and on the version of
// the library. If the content ends in an error, so does the stream.
func (c Compression) compressing(open func() (io.ReadCloser, error)) func() (io.ReadCloser, error) {
	return func() (_ io.ReadCloser, err error) {
		r := &compressor{block: make([]byte, 128<<10)}
		if c == Gzip {
			r.encoder, err = gzip.NewWriterLevel(&r.out, 6)
		} else {
			r.encoder, err = zstd.NewWriter(&r.out, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithWindowSize(zstdWindow), zstd.WithEncoderConcurrency(1))
		}
		if err != nil {
			return nil, err
		}
		r.ReadCloser, err = open()
		return r, err
	}
}

type compressor struct {
	io.ReadCloser
	encoder io.WriteCloser
	block   []byte
	out     bytes.Buffer
	ended   bool
}

func (c *compressor) Read(p []byte) (int, error) {
	for c.out.Len() == 0 && !c.ended {
		if err := c.feed(); err != nil {
			return 0, err
		}
	}
	return c.out.Read(p)
}

// feed writes whole blocks, so that the output cannot depend on how the source splits its reads.
func (c *compressor) feed() (err error) {
	filled := 0
	for filled < len(c.block) && err == nil {
		var n int
		n, err = c.ReadCloser.Read(c.block[filled:])
		filled += n
	}
	// A bare EOF is the end. A wrapped one comes from a source that was cut short.
	c.ended = errors.Is(err, io.EOF) && errors.Unwrap(err) == nil
	if err != nil && !c.ended {
		return err
	}
	if _, err := c.encoder.Write(c.block[:filled]); err != nil || !c.ended {
		return err
	}
	return c.encoder.Close()
}
