package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
)

// ranges requests parts of a file whose download has begun.
type ranges struct {
	*source
	host  *host
	total int64
	// validator is empty if a digest will check the file.
	validator string
	// direct is the request that the redirects led to. Repeating it spares the first host, which is often rate-limited.
	direct atomic.Pointer[http.Request]
}

// parallelize returns nil unless the rest of resp's file is large. The reader gets lanes only if the file can safely be
// assembled from range requests.
func (d *download) parallelize(ctx context.Context, resp *http.Response, total int64) *parallelReader {
	at, lanes := d.partial.Size(), d.fetcher.lanes
	if lanes == nil || total-at < minRemaining || resp.Request.URL.Scheme == "file" {
		return nil
	}
	r := &ranges{source: d.source, host: d.fetcher.host(resp.Request.URL), total: total}
	if d.Digest == "" {
		r.validator = d.partial.Validator()
	}
	offered := resp.StatusCode == http.StatusPartialContent || resp.Header.Get("Accept-Ranges") == "bytes"
	if d.restarted || !offered || d.Digest == "" && r.validator == "" {
		lanes = nil
	}
	r.direct.Store(resp.Request)
	r.host.downloads.Add(1)
	return &parallelReader{ranges: r, ctx: ctx, lanes: lanes, at: at, first: resp.Body, answeredIn: d.answeredIn, doubted: d.doubted}
}

// open requests size bytes at offset from.
func (r *ranges) open(ctx context.Context, from, size int64) (io.ReadCloser, error) {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", from, from+size-1)}}
	if r.validator != "" {
		header.Set("If-Range", r.validator)
	}
	resp, err := r.get(ctx, header)
	if err != nil {
		return nil, err
	}
	if err := r.check(resp, from); err != nil {
		discard(resp)
		return nil, err
	}
	return resp.Body, nil
}

func (r *ranges) check(resp *http.Response, from int64) error {
	if err := CheckResponse(resp); err != nil {
		return err
	}
	start, total, ok := contentRange(resp.Header)
	if !ok || resp.StatusCode != http.StatusPartialContent || start != from || total != r.total || r.validator != "" && !sameVersion(resp.Header, r.validator) {
		return errors.New("the server did not send the range that was asked for")
	}
	return nil
}

func (r *ranges) get(ctx context.Context, header http.Header) (*http.Response, error) {
	req := r.direct.Load().Clone(ctx)
	maps.Copy(req.Header, header)
	resp, err := r.roundTrip(req)
	if err != nil || resp.StatusCode/100 == 2 || (&StatusError{Code: resp.StatusCode}).temporary() {
		return resp, err
	}
	// A signed URL expires, often within minutes, so follow the redirects again for a new one.
	discard(resp)
	if resp, err = r.send(ctx, http.MethodGet, header, nil); err == nil {
		r.direct.Store(resp.Request)
	}
	return resp, err
}
