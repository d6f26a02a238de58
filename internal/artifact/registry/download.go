package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

func blobName(d oci.Descriptor) string {
	title := d.Annotations[oci.AnnotationTitle]
	if title == "" || strings.ContainsFunc(title, func(r rune) bool { return r < ' ' || r > '~' }) {
		return d.Digest.Short()
	}
	return title
}

func (r *Repository) openBlob(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	stream, err := r.download(ctx, d, 0)
	if err != nil {
		return nil, err
	}
	return r.report(oci.Verified(ctx, stream, d.Blob(), r.ref.Name()+" "+blobName(d)), d, 0), nil
}

// OpenFrom implements oci.Resumable.
func (r *Repository) OpenFrom(ctx context.Context, d oci.Descriptor, offset int64) (io.ReadCloser, error) {
	if r.session == nil {
		body, err := r.Open(ctx, d)
		if err != nil {
			return nil, err
		}
		if _, err := io.CopyN(io.Discard, body, offset); err != nil {
			_ = body.Close()
			return nil, err
		}
		return body, nil
	}
	if err := d.Check(); err != nil {
		return nil, err
	}
	stream, err := r.download(ctx, d, offset)
	if err != nil {
		return nil, r.describe(r.ref.Name(), err)
	}
	return r.report(stream, d, offset), nil
}

func (r *Repository) download(ctx context.Context, d oci.Descriptor, offset int64) (*download, error) {
	stream := &download{ctx: ctx, repository: r, blob: d, offset: offset}
	err := r.client.fetcher.Retry(ctx, blobName(d), stream.connect)
	if errors.Is(err, ErrNotFound) {
		err = absent{err}
	}
	return stream, err
}

func (r *Repository) report(stream io.ReadCloser, d oci.Descriptor, have int64) io.ReadCloser {
	return &reported{ReadCloser: stream, transfer: startTransfer(r.client.options.Progress, d, have), have: have, size: d.Size}
}

// download streams a blob, and reconnects with a range request whenever the connection is cut.
type download struct {
	ctx        context.Context
	repository *Repository
	blob       oci.Descriptor
	offset     int64
	body       io.ReadCloser
}

func (d *download) connect(ctx context.Context) error {
	session := d.repository.session
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, session.url("blobs", string(d.blob.Digest)), nil)
	if err != nil {
		return err
	}
	if d.offset > 0 {
		// Some registries refuse a range with no end.
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", d.offset, d.blob.Size-1))
	}
	resp, err := session.do(req)
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		req = req.Clone(ctx)
		req.Header.Del("Range")
		resp, err = session.do(req)
	}
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusPartialContent {
		if _, err = io.CopyN(io.Discard, resp.Body, d.offset); errors.Is(err, io.EOF) {
			err = failure.Network.Errorf("%s sent less of the blob than it had sent before; try again", session.host)
		}
	} else if !strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.offset)) {
		err = failure.Network.Errorf("%s answered with a range that was not asked for", session.host)
	}
	if err != nil {
		_ = resp.Body.Close()
		return err
	}
	d.body = resp.Body
	return nil
}

// Read counts retries afresh on each call, so a download survives a link that keeps dropping while bytes get through.
func (d *download) Read(p []byte) (n int, err error) {
	ended := false
	err = d.repository.client.fetcher.Retry(d.ctx, blobName(d.blob), func(context.Context) (err error) {
		if d.body == nil {
			ended = d.offset >= d.blob.Size
			if ended {
				return nil
			}
			if err := d.connect(d.ctx); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		d.offset += int64(n)
		ended = err == io.EOF
		if ended || err == nil {
			return nil
		}
		_ = d.Close()
		if n > 0 {
			return nil
		}
		return err
	})
	if ended {
		return n, io.EOF
	}
	return n, err
}

func (d *download) Close() error {
	if d.body == nil {
		return nil
	}
	body := d.body
	d.body = nil
	return body.Close()
}

// Smaller blobs pass too quickly to be worth a line of progress.
const minReportedSize = 1 << 20

func startTransfer(progress fetch.Progress, d oci.Descriptor, have int64) fetch.Transfer {
	if progress == nil || d.Size < minReportedSize {
		return unreported{}
	}
	return progress.Start(blobName(d), d.Size, have)
}

type unreported struct{}

func (unreported) Update(_, _ int64) {}
func (unreported) Done(error)        {}

type reported struct {
	io.ReadCloser
	transfer   fetch.Transfer
	have, size int64
	failed     error
}

func (r *reported) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.have += int64(n)
	r.transfer.Update(r.have, r.size)
	if err != io.EOF {
		r.failed = err
	}
	return n, err
}

func (r *reported) Close() error {
	if r.have < r.size {
		r.failed = cmp.Or(r.failed, context.Canceled)
	}
	r.transfer.Done(r.failed)
	r.transfer = unreported{}
	return r.ReadCloser.Close()
}
