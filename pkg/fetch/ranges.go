package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"time"
)

// quotaPeriod is the wait after a 429 with no Retry-After. Most servers count requests by the minute.
const quotaPeriod = time.Minute

// ranges requests parts of a file whose download has begun.
type ranges struct {
	*source
	total int64
	// validator is empty if a digest will check the file.
	validator string
	// direct is the request that the redirects led to. Repeating it spares the first host, which is often rate-limited.
	direct atomic.Pointer[http.Request]
}

// parallelize returns nil unless the rest of resp's file can safely be assembled from range requests.
func (d *download) parallelize(ctx context.Context, resp *http.Response, total int64) *parallelReader {
	r := &ranges{source: d.source, total: total}
	if d.Digest == "" {
		r.validator = d.partial.Validator()
	}
	offered := resp.StatusCode == http.StatusPartialContent || resp.Header.Get("Accept-Ranges") == "bytes"
	if d.single || !offered || total < 0 || d.Digest == "" && r.validator == "" {
		return nil
	}
	r.direct.Store(resp.Request)
	ctx, stop := context.WithCancel(ctx)
	return &parallelReader{ctx: ctx, stop: stop, lanes: d.fetcher.lanes, fill: r.fill, first: resp.Body, at: d.partial.Size(), total: total}
}

// fill marks every error as transient: the retry makes an ordinary request, which shows whether the fault is lasting.
func (r *ranges) fill(ctx context.Context, from int64, buf []byte) (int, error) {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", from, from+int64(len(buf))-1)}}
	if r.validator != "" {
		header.Set("If-Range", r.validator)
	}
	resp, err := r.get(ctx, header)
	if err != nil {
		return 0, transient{err}
	}
	defer discard(resp)
	if err := CheckResponse(resp); err != nil {
		if status, ok := errors.AsType[*StatusError](err); ok && status.Code == http.StatusTooManyRequests {
			status.RetryAfter = cmp.Or(status.RetryAfter, quotaPeriod)
		}
		return 0, transient{err}
	}
	start, total, ok := contentRange(resp.Header)
	if !ok || resp.StatusCode != http.StatusPartialContent || start != from || total != r.total || r.validator != "" && !sameVersion(resp.Header, r.validator) {
		return 0, transient{errors.New("the server did not send the range that was asked for")}
	}
	n, err := io.ReadFull(resp.Body, buf)
	if err != nil {
		return n, transient{err}
	}
	return n, nil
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
