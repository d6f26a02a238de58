package treeimage

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const bufferSize = 256 << 10

// store streams the layer into blobs. diffID is the digest of its tar.
func (l *layer) store(ctx context.Context, platform *bundle.Platform, blobs *store.Store) (blob store.Blob, diffID store.Digest, err error) {
	var plain store.Hasher
	r := stream.Pipe(func(w io.Writer) error { return l.write(ctx, platform, w, &plain) })
	blob, err = blobs.Put(r)
	_ = r.Close()
	return blob, plain.Blob().Digest, err
}

// write uses gzip even for content that it does not compress, since some tools read no other kind of layer.
func (l *layer) write(ctx context.Context, platform *bundle.Platform, packed, plain io.Writer) error {
	level := gzip.DefaultCompression
	if l.incompressible() {
		level = gzip.NoCompression
	}
	buffered := bufio.NewWriterSize(packed, bufferSize)
	compressor, err := gzip.NewWriterLevel(buffered, level)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(io.MultiWriter(compressor, plain))
	begin := func(entry layout.Entry) error {
		h, err := header(entry)
		if err != nil {
			return err
		}
		return archive.WriteHeader(h)
	}
	for _, entry := range l.contentless() {
		if err := begin(entry); err != nil {
			return err
		}
	}
	buffer := make([]byte, bufferSize)
	err = platform.Contents(ctx, l.entries, func(entry bundle.Entry, content io.Reader) error {
		if err := begin(entry.Entry); err != nil {
			return err
		}
		_, err := io.CopyBuffer(archive, content, buffer)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressor.Close(), buffered.Flush())
}

func header(entry layout.Entry) (h *tar.Header, err error) {
	h = &tar.Header{Name: entry.Path[1:], Mode: int64(entry.Mode), ModTime: time.Unix(0, 0)}
	switch entry.Type {
	case layout.Dir:
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case layout.Symlink:
		h.Typeflag, h.Linkname, h.Mode = tar.TypeSymlink, entry.Link, 0o777
	default:
		h.Typeflag, h.Size = tar.TypeReg, entry.Size
	}
	if h.Uid, err = accountID(entry.Path, "owner", entry.Owner); err == nil {
		h.Gid, err = accountID(entry.Path, "group", entry.Group)
	}
	return h, err
}

func accountID(path, kind, account string) (int, error) {
	if account == "" || account == "root" {
		return 0, nil
	}
	if id, err := strconv.Atoi(account); err == nil && id >= 0 {
		return id, nil
	}
	return 0, failure.Input.Errorf("%s has the %s %q, but an image needs a numeric ID, and the accounts of its base are not known; give the number in the profile", path, kind, account)
}
