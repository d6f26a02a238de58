// Package fetch turns a URL into a verified blob in a store, through mirrors,
// proxies and unreliable links.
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
	CAFiles   []string // PEM files, trusted besides the system's authorities
	Mirrors   []Mirror
	Offline   bool // open no socket; file:// URLs and mirrors still work
	Jobs      int  // downloads at once; default 4. Slow ones share twice as many more connections, up to 16, unless this is 1
	Progress  Progress
	UserAgent string

	// Proxy chooses a request's proxy. The default is the environment's: HTTPS_PROXY or
	// HTTP_PROXY, else ALL_PROXY, but for NO_PROXY. New refuses a malformed one.
	Proxy func(*http.Request) (*url.URL, error)

	Attempts    int           // tries in a row that may fail with no progress; default 6
	Backoff     time.Duration // the first wait between tries, which then doubles; default 500 ms
	MaxWait     time.Duration // the longest wait, whatever Retry-After says; default 2 min
	IdleTimeout time.Duration // how long a connection may be silent; default 20 s
}

// Item is something to fetch.
type Item struct {
	Name    string // for messages; default: the URL's file name
	URL     string
	Digest  store.Digest // empty if unknown, and then the item is always downloaded
	Size    int64        // 0 if unknown
	MaxSize int64        // 0 for no limit

	// Auth goes only to URL's own scheme, host and port, and never to a mirror.
	Auth *Credentials
	// Transport, if set, carries the requests, and neither mirrors nor netrc
	// apply. It should wrap Fetcher.Transport.
	Transport http.RoundTripper
}

// Credentials are for HTTP basic authentication.
type Credentials struct {
	Username, Password string
}

// Stats counts the bytes that were transferred, and those that the cache made needless.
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

// Transport returns the HTTP transport behind every request: proxy, authorities,
// idle timeout, user agent and offline refusal. It knows no mirrors and never retries.
func (f *Fetcher) Transport() http.RoundTripper { return f.transport }

// Stats returns the totals so far. A blob is counted as reused once at most.
func (f *Fetcher) Stats() Stats {
	return Stats{Downloaded: f.downloaded.Load(), Reused: f.reused.Load()}
}

// Get makes sure that the store holds it, and makes no request if it already
// does. For a file that is not the one promised, the error wraps a *store.MismatchError.
func (f *Fetcher) Get(ctx context.Context, it Item) (store.Blob, error) {
	if f.store == nil {
		return store.Blob{}, errors.New("fetch: Get needs a Fetcher with a store")
	}
	if blob, ok := f.cached(it); ok {
		return blob, it.admit(blob)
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

// admit holds a blob with the right digest to the item's sizes, so that the verdict does not depend on the cache.
func (it Item) admit(blob store.Blob) error {
	switch {
	case it.Size > 0 && blob.Size != it.Size:
		return fmt.Errorf("%s: %w; the size recorded for it is wrong", it.label(), &store.MismatchError{Want: it.blob(), Got: blob})
	case it.MaxSize > 0 && blob.Size > it.MaxSize:
		return fmt.Errorf("%s: %w", it.label(), it.tooLarge())
	}
	return nil
}

func (it Item) blob() store.Blob { return store.Blob{Digest: it.Digest, Size: it.Size} }

// All is Get for several items at once, and returns their blobs in the same
// order. The first failure stops the rest, whose progress is kept. Offline, the
// error names everything that is missing.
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
		if err := it.admit(blobs[i]); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}
