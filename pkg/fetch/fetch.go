// Package fetch turns a URL into a verified blob in a store, through mirrors, proxies and unreliable links.
//
// Its errors and progress reports never hold a URL's credentials or query.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Options configures a Fetcher. The zero value is ready for use.
type Options struct {
	CAFiles   []string // PEM certificates to trust in addition to the system's
	Mirrors   []Mirror
	Offline   bool // open no socket; file:// URLs and file:// mirrors still work
	Jobs      int  // downloads at once; default 4. If above 1, slow ones share 2*Jobs extra connections, up to 16
	Progress  Progress
	UserAgent string

	// Proxy chooses a request's proxy. By default it comes from HTTPS_PROXY or HTTP_PROXY, else from ALL_PROXY, unless
	// NO_PROXY exempts the host. New fails if one of these variables is malformed.
	Proxy func(*http.Request) (*url.URL, error)

	Attempts    int           // how many attempts in a row may fail without progress; default 6
	Backoff     time.Duration // the wait before the first retry, which then doubles; default 500 ms
	MaxWait     time.Duration // the longest wait; default 2 min. A Retry-After above both this and 5 min fails at once
	IdleTimeout time.Duration // how long a connection may be silent; default 20 s
}

// Item is something to fetch.
type Item struct {
	Name    string // for messages; default: the URL's file name
	URL     string
	Digest  store.Digest // empty if unknown, and then the item is always downloaded
	Size    int64        // 0 if unknown
	MaxSize int64        // 0 for no limit

	// Advice ends the error for a file that does not have Digest or Size. It should say where they come from, and what
	// to do. It is left out if the file looks like a proxy's error page, since they are then not in doubt.
	Advice string
	// Auth is sent only to URL's own scheme, host and port, and never to a mirror.
	Auth *Credentials
	// Transport, if set, sends the requests, and mirrors and netrc are ignored. It should wrap Fetcher.Transport.
	Transport http.RoundTripper
}

// Credentials are for HTTP basic authentication.
type Credentials struct {
	Username, Password string
}

// Stats counts the bytes that were downloaded, and those that were taken from the store instead.
type Stats struct {
	Downloaded, Reused int64
}

// Fetcher downloads into a store. It is safe for concurrent use.
type Fetcher struct {
	store     *store.Store
	opts      Options
	mirrors   []mirror
	netrc     map[string]Credentials
	transport *transport
	slots     chan struct{}
	lanes     lanes
	hosts     sync.Map // of *host, by origin

	downloaded, reused atomic.Int64
	counted            sync.Map // the digests that Stats has accounted for
}

// New returns a Fetcher that downloads into s, which may be nil for a caller that downloads nothing.
func New(s *store.Store, o Options) (*Fetcher, error) {
	if o.Jobs < 0 || o.Attempts < 0 || o.Backoff < 0 || o.MaxWait < 0 || o.IdleTimeout < 0 {
		return nil, failure.Input.Errorf("the number of jobs or attempts, a wait or a timeout is negative; leave it out for the default")
	}
	o.Jobs = cmp.Or(o.Jobs, 4)
	o.UserAgent = cmp.Or(o.UserAgent, "bundler")
	o.Attempts = cmp.Or(o.Attempts, 6)
	o.Backoff = cmp.Or(o.Backoff, 500*time.Millisecond)
	o.MaxWait = cmp.Or(o.MaxWait, 2*time.Minute)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 20*time.Second)
	if o.Progress == nil {
		o.Progress = silence{}
	}
	f := &Fetcher{store: s, opts: o, slots: make(chan struct{}, o.Jobs), lanes: newLanes(o.Jobs)}
	var err error
	if f.mirrors, err = compileMirrors(o.Mirrors); err != nil {
		return nil, err
	}
	if f.netrc, err = loadNetrc(); err != nil {
		return nil, err
	}
	if f.transport, err = newTransport(o); err != nil {
		return nil, err
	}
	return f, nil
}

// Transport returns the HTTP transport behind every request. It applies the proxy, certificate authorities, idle
// timeout, user agent and Options.Offline. It does not use mirrors and never retries.
func (f *Fetcher) Transport() http.RoundTripper { return f.transport }

// Stats returns the totals so far. A blob is counted as reused once at most.
func (f *Fetcher) Stats() Stats {
	return Stats{Downloaded: f.downloaded.Load(), Reused: f.reused.Load()}
}

// Get downloads the item into the store, and makes no request if the store already holds it. If the file does not have
// the item's digest or size, the error wraps a *store.MismatchError.
func (f *Fetcher) Get(ctx context.Context, it Item) (store.Blob, error) {
	if f.store == nil {
		return store.Blob{}, errors.New("fetch: Get needs a Fetcher with a store")
	}
	if blob, ok := f.cached(it); ok {
		return blob, it.checkSize(blob)
	}
	src, err := f.locate(it)
	if err != nil {
		return store.Blob{}, err
	}
	blob, err := f.download(ctx, src)
	return blob, src.describe(err)
}

func (f *Fetcher) cached(it Item) (store.Blob, bool) {
	if it.Digest == "" {
		return store.Blob{}, false
	}
	blob, ok := f.store.Stat(it.Digest)
	if ok {
		if _, counted := f.counted.LoadOrStore(blob.Digest, true); !counted {
			f.reused.Add(blob.Size)
		}
	}
	return blob, ok
}

// checkSize applies the item's Size and MaxSize to a cached blob, so that the result is the same as for a download.
func (it Item) checkSize(blob store.Blob) error {
	switch {
	case it.Size > 0 && blob.Size != it.Size:
		return fmt.Errorf("%s: %w; the size recorded for it is wrong", it.label(), &store.MismatchError{Want: it.blob(), Got: blob})
	case it.MaxSize > 0 && blob.Size > it.MaxSize:
		return fmt.Errorf("%s: %w", it.label(), it.tooLarge())
	}
	return nil
}

func (it Item) blob() store.Blob { return store.Blob{Digest: it.Digest, Size: it.Size} }

// All is Get for several items at once, and returns their blobs in the same order. The first failure stops the other
// downloads, which can be resumed later. Offline, the error names everything that is missing.
func (f *Fetcher) All(ctx context.Context, items []Item) ([]store.Blob, error) {
	key := func(it Item) string { return cmp.Or(string(it.Digest), it.URL) }
	first := map[string]int{}
	var order []int
	for i, it := range items {
		if _, ok := first[key(it)]; !ok {
			first[key(it)] = i
			order = append(order, i)
		}
	}
	// Largest first, so that the longest download does not run alone at the end.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(items[b].Size, items[a].Size) })

	blobs := make([]store.Blob, len(items))
	missing := make([]error, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(f.opts.Jobs)
	for _, i := range order {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if blobs[i], err = f.Get(ctx, items[i]); errors.Is(err, ErrOffline) {
				missing[i], err = err, nil
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), errors.Join(missing...)); err != nil {
		return nil, err
	}
	for i, it := range items {
		blobs[i] = blobs[first[key(it)]]
		if err := it.checkSize(blobs[i]); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}
