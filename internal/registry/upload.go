package registry

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/pkg/fetch"
)

// call makes one request whose answer has no body of interest, and returns the answer's Location, if any.
func (r *Repository) call(req *http.Request) (*url.URL, error) {
	resp, err := r.session.do(req)
	if err != nil {
		return nil, err
	}
	discard(resp)
	location, _ := resp.Location()
	return location, nil
}

// head fails with ErrNotFound unless the repository has d among its "blobs" or "manifests".
func (r *Repository) head(ctx context.Context, kind string, d oci.Descriptor) error {
	return r.client.fetcher.Retry(ctx, blobName(d), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodHead, r.session.url(kind, string(d.Digest)), nil)
		if err != nil {
			return err
		}
		req.Header.Set("Accept", acceptManifests+", */*")
		_, err = r.call(req)
		return err
	})
}

func (r *Repository) putManifest(ctx context.Context, selector string, m oci.Content) error {
	return r.client.fetcher.Retry(ctx, r.ref.Name(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, r.session.url("manifests", selector), bytes.NewReader(m.Data))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", m.MediaType)
		_, err = r.call(req)
		return err
	})
}

func (r *Repository) putContent(ctx context.Context, c oci.Content) error {
	return r.putBlob(ctx, c.Descriptor, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.Data)), nil })
}

// putBlob uploads in one request. A verified source withholds its last bytes if
// it is damaged, so the registry never gets a whole upload of wrong content.
func (r *Repository) putBlob(ctx context.Context, d oci.Descriptor, open func() (io.ReadCloser, error)) error {
	watch := &uploadWatch{transfer: startTransfer(r.client.options.Uploads, blobName(d), d.Size), size: d.Size}
	body := func() (io.ReadCloser, error) {
		source, err := open()
		if err != nil {
			return nil, err
		}
		return &uploadBody{source: source, watch: watch}, nil
	}
	err := r.client.fetcher.Retry(ctx, blobName(d), func(ctx context.Context) error {
		location, err := r.beginUpload(ctx)
		if err != nil {
			return err
		}
		// Appended, not encoded again: the query may be signed.
		location.RawQuery = strings.TrimPrefix(location.RawQuery+"&digest="+url.QueryEscape(string(d.Digest)), "&")
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, location.String(), http.NoBody)
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/octet-stream")
		if d.Size > 0 {
			req.ContentLength, req.GetBody = d.Size, body
			if req.Body, err = body(); err != nil {
				return err
			}
		}
		_, err = r.call(req)
		return err
	})
	watch.done(err)
	return err
}

func (r *Repository) beginUpload(ctx context.Context) (*url.URL, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.session.url("blobs", "uploads/"), nil)
	if err != nil {
		return nil, err
	}
	location, err := r.call(req)
	if err == nil && location == nil {
		err = failure.Network.Errorf("%s did not say where to upload; check that it is a registry", r.session.host)
	}
	return location, err
}

// uploadWatch keeps Done the last call to a Transfer: the transport may still be
// reading a body after its request has failed.
type uploadWatch struct {
	mu       sync.Mutex
	transfer fetch.Transfer
	size     int64
}

func (w *uploadWatch) update(sent int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.transfer.Update(sent, w.size)
}

func (w *uploadWatch) done(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.transfer.Done(err)
	w.transfer = unreported{}
}

// uploadBody orders Read and Close, which the transport may call at the same time.
type uploadBody struct {
	mu     sync.Mutex
	source io.ReadCloser
	watch  *uploadWatch
	sent   int64
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, err := b.source.Read(p)
	b.sent += int64(n)
	b.watch.update(b.sent)
	return n, err
}

func (b *uploadBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.source.Close()
}
