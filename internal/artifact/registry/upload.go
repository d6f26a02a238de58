package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

// call sends req, discards the response's body, and returns its Location, if any, and its header.
func (r *Repository) call(req *http.Request) (*url.URL, http.Header, error) {
	resp, err := r.session.do(req)
	if err != nil {
		return nil, nil, err
	}
	discard(resp)
	location, _ := resp.Location()
	return location, resp.Header, nil
}

// has reports whether the repository has d among its "blobs" or "manifests".
func (r *Repository) has(ctx context.Context, kind string, d oci.Descriptor) (bool, error) {
	err := r.client.fetcher.Retry(ctx, blobName(d), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodHead, r.session.url(kind, string(d.Digest)), nil)
		if err != nil {
			return err
		}
		req.Header.Set("Accept", acceptManifests+", */*")
		_, _, err = r.call(req)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (r *Repository) putManifest(ctx context.Context, selector string, m oci.Content) error {
	return r.client.fetcher.Retry(ctx, r.ref.Name(), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, r.session.url("manifests", selector), bytes.NewReader(m.Data))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", m.MediaType)
		_, _, err = r.call(req)
		return err
	})
}

func (r *Repository) putContent(ctx context.Context, c oci.Content) error {
	return r.putBlob(ctx, c.Descriptor, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.Data)), nil })
}

// putBlob uploads the stream that open returns, and opens it again only if a cut loses more than the replay window. A
// verified stream withholds its last bytes if it is damaged, so an upload of wrong content is never completed.
func (r *Repository) putBlob(ctx context.Context, d oci.Descriptor, open func() (io.ReadCloser, error)) error {
	source := &replay{open: open, size: d.Size, transfer: startTransfer(r.client.options.Uploads, d, 0)}
	err := (&upload{Repository: r, blob: d, source: source}).run(ctx)
	source.close(err)
	return err
}

// A blob of this size or less is tried in one request.
const smallBlob = 1 << 20

var (
	errForgotten = errors.New("the registry did not keep the upload")
	errNoChunks  = errors.New("the registry takes no chunks")
)

type upload struct {
	*Repository
	blob   oci.Descriptor
	source *replay
}

// ahead reads a blob of unknown size up to an offset, and learns its digest and size if it ends before.
func (u *upload) ahead(to int64) error {
	if u.blob.Size != unknownSize {
		return nil
	}
	blob, ended, err := u.source.ahead(to)
	if ended {
		u.blob.Digest, u.blob.Size = blob.Digest, blob.Size
	}
	return err
}

func (u *upload) run(ctx context.Context) error {
	if u.blob.Size <= smallBlob {
		// After a cut, switch to chunks: even a small blob may be more than this link carries in one connection.
		var cut bool
		err := u.retry(ctx, func(ctx context.Context) error {
			sending, err := u.whole(ctx)
			cut = sending && u.blob.Size > minChunk && isCut(err)
			if cut {
				return nil
			}
			return err
		})
		if err != nil || !cut {
			return err
		}
	}
	err := u.inChunks(ctx)
	if !errors.Is(err, errForgotten) && !errors.Is(err, errNoChunks) {
		return err
	}
	var sending bool
	err = u.retry(ctx, func(ctx context.Context) (err error) {
		sending, err = u.whole(ctx)
		return err
	})
	if sending && isCut(err) && u.source.sourceError() == nil {
		return fmt.Errorf("%s: %w; %s kept nothing of the uploads that were cut, so push over a steadier link, or through a proxy beside the registry that buffers requests",
			blobName(u.blob), err, u.session.host)
	}
	return err
}

// retry is Fetcher.Retry, except that it stops once reading the source has failed, which no retry would mend.
func (u *upload) retry(ctx context.Context, attempt func(context.Context) error) error {
	err := u.client.fetcher.Retry(ctx, blobName(u.blob), func(ctx context.Context) error {
		if err := attempt(ctx); u.source.sourceError() == nil {
			return err
		}
		return nil
	})
	return cmp.Or(err, u.source.sourceError())
}

// isCut reports whether err is a network failure with no HTTP response.
func isCut(err error) bool { return errors.Is(err, failure.Network) && statusOf(err) == 0 }

// statusOf returns the HTTP status that err reports, or 0.
func statusOf(err error) int {
	if status, ok := errors.AsType[*fetch.StatusError](err); ok {
		return status.Code
	}
	return 0
}

// asksToWait reports whether err is the answer of a busy registry, which would give the same to any other request.
func asksToWait(err error) bool {
	status, ok := errors.AsType[*fetch.StatusError](err)
	return ok && status.RetryAfter > 0 && !refused(err)
}

// whole uploads the blob in one request. sending is false if it failed earlier, in beginning the upload.
func (u *upload) whole(ctx context.Context) (sending bool, err error) {
	if err := u.ahead(unknownSize); err != nil {
		return false, err
	}
	location, _, err := u.begin(ctx)
	if err != nil {
		return false, err
	}
	return true, u.finish(ctx, location, 0)
}

// begin starts an upload, and returns its location and the registry's minimum chunk size.
func (u *upload) begin(ctx context.Context) (location *url.URL, least int64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.session.url("blobs", "uploads/"), nil)
	if err != nil {
		return nil, 0, err
	}
	location, header, err := u.call(req)
	if err == nil && location == nil {
		err = failure.Network.Errorf("%s did not say where to upload; check that it is a registry", u.session.host)
	}
	least, _ = strconv.ParseInt(header.Get("OCI-Chunk-Min-Length"), 10, 64)
	return location, least, err
}

// finish completes the upload at location, and sends any bytes that remain after the offset from.
func (u *upload) finish(ctx context.Context, location *url.URL, from int64) error {
	to := *location
	// The query may be signed, so it is extended and not encoded again.
	to.RawQuery = strings.TrimPrefix(to.RawQuery+"&digest="+url.QueryEscape(string(u.blob.Digest)), "&")
	req, err := u.request(ctx, http.MethodPut, &to, from, u.blob.Size)
	if err != nil {
		return err
	}
	_, _, err = u.call(req)
	return err
}

// request returns a request whose body is the blob's bytes from one offset up to another.
func (u *upload) request(ctx context.Context, method string, location *url.URL, from, to int64) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, location.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/octet-stream")
	if to > from {
		req.ContentLength = to - from
		req.GetBody = func() (io.ReadCloser, error) { return u.source.section(from, to) }
		req.Body, err = req.GetBody()
	}
	return req, err
}
