package plans

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

type layer struct {
	oci.Descriptor
	diffID store.Digest
}

// member is one file of a layer.
type member struct {
	name       string
	mode, size int64
	write      func(io.Writer) error
}

func memberOf(name string, mode int64, content []byte) member {
	return member{name, mode, int64(len(content)), func(w io.Writer) error { _, err := w.Write(content); return err }}
}

// putLayer stores a layer, compressed at this level of gzip.
func (i *Image) putLayer(level int, members ...member) (layer, error) {
	r, w := io.Pipe()
	buffered := bufio.NewWriterSize(w, 1<<20)
	compressor, err := gzip.NewWriterLevel(buffered, level)
	if err != nil {
		return layer{}, err
	}
	var plain store.Hasher
	written := make(chan struct{})
	go func() {
		defer close(written)
		err := writeTar(io.MultiWriter(compressor, &plain), members)
		if err == nil {
			err = errors.Join(compressor.Close(), buffered.Flush())
		}
		w.CloseWithError(err)
	}()
	d, err := i.put(layerType, r)
	r.CloseWithError(err)
	<-written
	return layer{d, plain.Blob().Digest}, err
}

func writeTar(w io.Writer, members []member) error {
	archive := tar.NewWriter(w)
	for _, m := range members {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: m.name, Mode: m.mode, Size: m.size, ModTime: time.Unix(0, 0)}); err != nil {
			return err
		}
		if err := m.write(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}
