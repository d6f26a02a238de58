package export

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/store"
)

// Stream writes the tar, and verifies each blob as it goes. After an error, the output is not a valid export.
//
// A blob is read into the buffer that is then written, and hashed there. Having the kernel copy it would still need
// a pass to hash it, and that would not be over the bytes that were written.
func (p *Plan) Stream(ctx context.Context, w io.Writer, progress oci.Progress) error {
	out := stream.NewLargeWriter(io.MultiWriter(w, oci.NewMeter(p.Size, progress)))
	err := p.write(ctx, out)
	return cmp.Or(out.Close(), err)
}

// write uses a tar.Writer only for the headers, since it would copy all content once more.
func (p *Plan) write(ctx context.Context, w *stream.Writer) error {
	var zeros [trailer]byte
	for _, m := range p.members {
		// Only GNU's format fits a size over 8 GiB in one block.
		header := tar.Header{Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: m.name, Size: m.Size, Mode: 0o644, ModTime: time.Unix(0, 0)}
		if err := tar.NewWriter(w).WriteHeader(&header); err != nil {
			return err
		}
		if err := p.writeContent(ctx, w, m); err != nil {
			return err
		}
		if _, err := w.Write(zeros[:padding(m.Size)]); err != nil {
			return err
		}
	}
	_, err := w.Write(zeros[:])
	return err
}

func (p *Plan) writeContent(ctx context.Context, w *stream.Writer, m planned) error {
	if m.Data != nil {
		_, err := w.Write(m.Data)
		return err
	}
	if m.name == patchFile {
		_, err := w.ReadFrom(store.Verify(p.patch.reader(ctx), m.Blob()))
		return err
	}
	verified, err := oci.OpenRequired(ctx, p.source, m.Descriptor)
	if err != nil {
		return err
	}
	defer verified.Close()
	_, err = w.ReadFrom(verified)
	return err
}
