package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/bundler/bundler/pkg/store"
)

const sniffSize = 512

var errPartOnly = transient{errors.New("the server sent only a part of the file")}

// download is the state of one item across attempts.
type download struct {
	*source
	partial  *store.Partial
	transfer Transfer

	inherited int64  // how many of the bytes held came from an earlier run
	furthest  int64  // the most bytes ever held; only exceeding it counts as progress
	pieced    bool   // the bytes held came from more than one response
	restarted bool   // such a file has already failed verification and been discarded once
	shortAt   int64  // the size at which the file last ended too soon, or -1
	head      []byte // the file's first bytes, to recognize an HTML page

	answeredIn time.Duration // how long the last ordinary request took to be answered
	doubted    rate          // as in parallelReader
	quotaWait  time.Duration // the last wait for a quota that ranges may have used up
	hostSent   *int64        // the host's count of bytes when it last turned this download away, if it has
}

func (f *Fetcher) download(ctx context.Context, src *source) (blob store.Blob, err error) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	case <-ctx.Done():
		return blob, ctx.Err()
	}
	partial, err := f.store.Resume(ctx, src.Digest, src.start().String(), func() { f.opts.Progress.Waiting(src.label()) })
	if err != nil {
		return blob, err
	}
	defer partial.Close()
	if blob, ok := f.cached(src.Item); ok {
		return blob, src.checkSize(blob)
	}
	return f.fill(ctx, src, partial, partial.Commit)
}

// fill downloads what partial lacks, and then calls keep with the item's name.
func (f *Fetcher) fill(ctx context.Context, src *source, partial *store.Partial, keep func(string) (store.Blob, error)) (blob store.Blob, err error) {
	name, have := src.label(), partial.Size()
	d := &download{source: src, partial: partial, inherited: have, furthest: have, pieced: have > 0, shortAt: -1}
	d.transfer = f.opts.Progress.Start(name, src.Size, have)
	defer func() { d.transfer.Done(err) }()
	if err := f.retry(ctx, name, d.attempt, d.advanced); err != nil {
		return blob, err
	}
	if blob, err = keep(name); err == nil {
		f.counted.Store(blob.Digest, true)
		f.reused.Add(d.inherited)
	}
	return blob, err
}

func (d *download) advanced() bool {
	before := d.furthest
	d.furthest = max(before, d.partial.Size())
	return d.furthest > before
}

func (d *download) reset(validator string) error {
	d.inherited, d.pieced = 0, false
	return d.partial.Reset(validator)
}

// attempt succeeds once the partial holds the whole, right file.
func (d *download) attempt(ctx context.Context) error {
	for {
		if err := d.request(ctx); !errors.Is(err, errGaveWay) {
			return err
		}
	}
}

// request asks for all that the partial lacks, and stores it.
func (d *download) request(ctx context.Context) error {
	header := http.Header{}
	if have := d.partial.Size(); have > 0 {
		switch {
		case d.Digest != "" && (d.partial.Blob().Digest == d.Digest || d.Size > 0 && have >= d.Size):
			return d.verify(true)
		case d.Digest != "":
			header.Set("Range", fmt.Sprintf("bytes=%d-", have))
		case d.partial.Validator() != "":
			header.Set("Range", fmt.Sprintf("bytes=%d-", have))
			header.Set("If-Range", d.partial.Validator())
		}
	}
	ranged, began := len(header) > 0, time.Now()
	resp, err := d.send(ctx, http.MethodGet, header, nil)
	if err != nil {
		return d.turnedAway(d.start(), err)
	}
	defer resp.Body.Close()
	d.answeredIn = time.Since(began)

	start, total := int64(0), resp.ContentLength
	switch {
	case ranged && resp.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		if d.Digest != "" {
			return d.verify(true)
		}
		return d.startOver("the file has changed on the server")
	case resp.StatusCode == http.StatusPartialContent:
		var ok bool
		start, total, ok = contentRange(resp.Header)
		if !ok || start != 0 && start != d.partial.Size() {
			return d.startOver("the server sent another range than was asked for")
		}
		// Some servers honour Range but not If-Range.
		if start > 0 && d.Digest == "" && !sameVersion(resp.Header, d.partial.Validator()) {
			return d.startOver("the file has changed on the server")
		}
	case resp.StatusCode != http.StatusOK:
		return d.refusal(resp)
	}
	return d.receive(ctx, resp, start, total)
}

// receive stores a body that begins at offset start of a file of total bytes (-1 if unknown).
func (d *download) receive(ctx context.Context, resp *http.Response, start, total int64) error {
	d.hostSent = nil
	if start == 0 {
		d.head = d.head[:0]
	}
	// The size is checked first, so that a proxy's error page does not replace the bytes already downloaded.
	switch {
	case d.Size > 0 && total >= 0 && total != d.Size:
		d.head, _ = io.ReadAll(io.LimitReader(resp.Body, sniffSize))
		return d.mismatch(store.Blob{Size: total}, total < d.Size)
	case d.MaxSize > 0 && total > d.MaxSize:
		return oversize{d.tooLarge()}
	}
	if start > 0 {
		d.pieced = true
	} else if err := d.reset(validator(resp.Header)); err != nil {
		return err
	}
	if err := d.storeBody(ctx, resp, total); err != nil {
		return err
	}
	if d.partial.Size() < total {
		return errPartOnly
	}
	return d.verify(total >= 0)
}

// storeBody stores resp's body, and switches to parallel range requests if that connection is slow.
func (d *download) storeBody(ctx context.Context, resp *http.Response, total int64) error {
	s := d.parallelize(ctx, resp, total)
	if s == nil {
		return d.copy(ctx, resp.Body, cmp.Or(d.Size, max(total, 0)))
	}
	defer s.release()
	err := d.copy(ctx, s, total)
	d.pieced, d.doubted = d.pieced || s.first == nil, s.doubted
	return err
}

// copy appends body to the partial. It stops one byte past the item's size or limit, so that verify sees the excess.
func (d *download) copy(ctx context.Context, body io.Reader, size int64) error {
	for _, limit := range []int64{d.Size, d.MaxSize} {
		if limit > 0 {
			body = io.LimitReader(body, min(limit, math.MaxInt64-1)+1-d.partial.Size())
		}
	}
	at := d.partial.Size()
	_, err := d.partial.ReadFrom(readerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		d.transfer.Update(at, size)
		n, err := body.Read(p)
		if at == int64(len(d.head)) {
			d.head = append(d.head, p[:min(n, sniffSize-len(d.head))]...)
		}
		at += int64(n)
		d.fetcher.downloaded.Add(int64(n))
		return n, err
	}))
	d.transfer.Update(d.partial.Size(), size)
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// verify checks the size and digest of the bytes held. ended says that the server has confirmed where the file ends.
func (d *download) verify(ended bool) error {
	got := d.partial.Blob()
	rightSize := d.Size == 0 || got.Size == d.Size
	switch {
	case d.MaxSize > 0 && got.Size > d.MaxSize && rightSize:
		return errors.Join(oversize{d.tooLarge()}, d.reset(""))
	case rightSize && (d.Digest == "" || got.Digest == d.Digest):
		return nil
	}
	// With no length announced, a cut looks like the end of the file.
	err := d.mismatch(got, !ended && (d.Size == 0 || got.Size < d.Size))
	if _, again := errors.AsType[transient](err); again {
		return err
	}
	if d.pieced && !d.restarted {
		d.restarted, d.furthest = true, -1
		return d.startOver("the resumed file is not the expected one")
	}
	return errors.Join(err, d.reset(""))
}

func (d *download) startOver(why string) error {
	if err := d.reset(""); err != nil {
		return err
	}
	return transient{errors.New(why + "; starting over")}
}

// mismatch returns the error for a wrong file. A short one is retried, until it ends at the same byte twice.
func (d *download) mismatch(got store.Blob, short bool) error {
	cause := &store.MismatchError{Want: d.blob(), Got: got}
	if looksLikeHTML(d.head) {
		return fmt.Errorf("%w; it looks like an HTML page, such as a proxy's login or error page, so check the URL, mirror and proxy", cause)
	}
	if short && got.Size != d.shortAt {
		d.shortAt = got.Size
		return transient{cause}
	}
	return fmt.Errorf("%w; %s", cause, cmp.Or(d.Advice,
		"the server's copy is damaged or has been replaced, so try another mirror, and pin a new checksum only if you trust the change"))
}

func looksLikeHTML(data []byte) bool {
	return strings.HasPrefix(http.DetectContentType(data), "text/html")
}
