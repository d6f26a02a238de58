package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Some registries, and any behind a proxy that buffers requests, keep only whole chunks. Chunks are therefore small on
// a link that is slow or drops, and large on a good one, where waiting for each response costs more.
const (
	minChunk   = 32 << 10
	firstChunk = replayWindow
	maxChunk   = 256 << 20
	quickChunk = 5 * time.Second
)

// chunked is one of a registry's upload sessions, filled by PATCH requests.
type chunked struct {
	*upload
	location *url.URL
	// held counts the bytes that the registry has confirmed. A failed request sets unsure, as it may then hold more.
	held   int64
	unsure bool

	chunk, least, most int64 // the size of the next chunk, and its bounds
	patched, finishing bool  // a chunk has been sent; the final PUT has been sent
	cut, done          bool  // the last chunk lost its connection; the upload is complete
	// ownConnections gives each chunk a connection of its own.
	ownConnections bool
}

// inChunks fails with errForgotten or errNoChunks if an upload in one request may still work.
func (u *upload) inChunks(ctx context.Context) error {
	most, startedOver := int64(maxChunk), false
	for {
		c := &chunked{upload: u, chunk: min(firstChunk, most), most: most, ownConnections: most < maxChunk}
		switch err := c.run(ctx); {
		case !errors.Is(err, errForgotten):
			return err
		case c.cut && most > minChunk:
			// Distribution 2 signs the offset into an upload's URL, and rejects an upload that holds part of a chunk.
			// The only remedy is to start over with chunks so small that each connection ends before the link cuts it.
			most = max(min(most, u.source.reached())/4, minChunk)
		case !c.cut && !startedOver:
			// The registry may have been restarted.
			startedOver = true
		default:
			return err
		}
	}
}

// run uploads until the blob is complete. Retries are counted afresh whenever the registry has stored more, so the
// upload survives a link that keeps dropping for as long as some bytes get through.
func (c *chunked) run(ctx context.Context) (err error) {
	for err == nil && !c.done {
		err = c.retry(ctx, c.advance)
	}
	if err == nil || ctx.Err() != nil || c.source.sourceError() != nil || !c.patched || statusOf(err) == http.StatusUnauthorized || asksToWait(err) {
		return err
	}
	if c.finishing {
		// The upload may have been completed, and only the response lost.
		if present, _ := c.has(ctx, "blobs", c.blob); present {
			return nil
		}
	}
	switch {
	case errors.Is(err, errForgotten), errors.Is(err, ErrNotFound):
		return errForgotten
	case refused(err), c.held == 0:
		// Some registries that do not support chunks hang up or answer 500 instead of refusing them.
		return errNoChunks
	}
	return err
}

// refused reports whether err is an HTTP status that a retry will not change.
func refused(err error) bool {
	code := statusOf(err)
	passing := []int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}
	return code == http.StatusNotImplemented || code/100 == 4 && !slices.Contains(passing, code)
}

// advance takes one step. It succeeds if the registry then holds more, the upload is done, or chunks were too large and
// have been made smaller.
func (c *chunked) advance(ctx context.Context) (err error) {
	if c.location == nil {
		if c.location, c.least, err = c.begin(ctx); err != nil {
			return err
		}
	}
	before := c.held
	if c.unsure {
		if err := c.queryOffset(ctx); err != nil || c.held > before {
			return err
		}
		c.chunk = max(c.chunk/4, minChunk)
	}
	if err := c.nextChunk(); err != nil {
		return err
	}
	if c.held == c.blob.Size {
		c.finishing = true
		err := c.finish(ctx, c.location, c.held)
		c.done, c.unsure = err == nil, err != nil
		return err
	}
	err = c.patch(ctx)
	switch code := statusOf(err); {
	case code == http.StatusRequestEntityTooLarge && c.chunk > max(c.least, minChunk):
		c.chunk = max(c.chunk/2, minChunk)
		c.most, c.unsure = c.chunk, false
		return nil
	case code == http.StatusRequestedRangeNotSatisfiable:
		// The registry may have been storing the rest of a cut chunk when it was last asked.
		if err := c.queryOffset(ctx); err != nil || c.held > before {
			return err
		}
	}
	return err
}

// nextChunk reads the next chunk of a blob of unknown size into the replay window, since a request must state its range.
func (c *chunked) nextChunk() error {
	if c.blob.Size != unknownSize {
		return nil
	}
	if c.least > replayWindow {
		return c.ahead(unknownSize)
	}
	c.chunk = min(c.chunk, replayWindow)
	return c.ahead(c.held + max(c.chunk, c.least))
}

func (c *chunked) patch(ctx context.Context) error {
	end := c.held + min(max(c.chunk, c.least), c.blob.Size-c.held)
	req, err := c.request(ctx, http.MethodPatch, c.location, c.held, end)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Range", fmt.Sprintf("%d-%d", c.held, end-1))
	req.Close = c.ownConnections
	began := time.Now()
	c.patched = true
	next, _, err := c.call(req)
	if err != nil {
		// Keep later chunks within the replay window, so that a further cut does not make us reopen the source.
		c.most = min(c.most, replayWindow)
		c.chunk, c.unsure = min(end-c.held, c.most), true
		// A gateway reports a cut connection as 502 or 504.
		c.cut = isCut(err) || statusOf(err) == http.StatusBadGateway || statusOf(err) == http.StatusGatewayTimeout
		return err
	}
	c.location, c.held, c.cut = cmp.Or(next, c.location), end, false
	if time.Since(began) < quickChunk {
		c.chunk = min(2*c.chunk, c.most)
	}
	return nil
}

// queryOffset asks the registry how many bytes it holds. If it will not say, the upload goes on from c.held.
func (c *chunked) queryOffset(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.location.String(), nil)
	if err != nil {
		return err
	}
	next, header, err := c.call(req)
	if errors.Is(err, ErrNotFound) || err != nil && !refused(err) {
		return err
	}
	c.location, c.unsure = cmp.Or(next, c.location), false
	held, said := heldBytes(header.Get("Range"))
	switch {
	case !said:
	case held < c.held || held > max(c.held, c.source.reached()):
		return errForgotten
	default:
		c.held = held
	}
	return nil
}

// heldBytes reads an upload's Range, such as "0-99" for 100 bytes. Registries say "0-0" or "0--1" for none.
func heldBytes(text string) (n int64, ok bool) {
	text, ok = strings.CutPrefix(strings.TrimPrefix(text, "bytes="), "0-")
	last, err := strconv.ParseInt(text, 10, 64)
	if last <= 0 {
		return 0, ok && err == nil
	}
	return last + 1, ok && err == nil && last < math.MaxInt64
}
