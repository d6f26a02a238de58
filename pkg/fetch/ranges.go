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

// Our own pieces may have used up a server's quota of requests, which is most often counted by the minute.
const quotaPeriod = time.Minute

// ranges asks for parts of the file that an earlier answer began.
type ranges struct {
	*source
	total int64
	// validator is empty if a digest will check the file.
	validator string
	// direct is where the redirects led. Asking there spares the first host, which often limits its requests.
	direct atomic.Pointer[http.Request]
}

// spread returns nil unless the rest of resp's file can safely be put together from other answers.
func (d *download) spread(ctx context.Context, resp *http.Response, total int64) *spread {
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
	return &spread{ctx: ctx, stop: stop, lanes: d.fetcher.lanes, fill: r.fill, first: resp.Body, at: d.partial.Size(), total: total}
}

// fill fails only with errors that are worth another attempt, since that one asks in the plain way and judges for itself.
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
	if !ok || resp.StatusCode != http.StatusPartialContent || start != from || total != r.total || r.validator != "" && !names(resp.Header, r.validator) {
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
	// A signed address expires, often within minutes.
	discard(resp)
	if resp, err = r.send(ctx, http.MethodGet, header, nil); err == nil {
		r.direct.Store(resp.Request)
	}
	return resp, err
}
