package registry

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// blobs uploads each missing blob to one repository and mounts it in the others. Where the registry refuses to mount
// it, the blob is uploaded again.
func (p *imagePush) blobs(ctx context.Context) error {
	holders, err := p.survey(ctx)
	if err != nil {
		return err
	}
	if err := p.send(ctx, p.assign(holders)); err != nil {
		return err
	}
	err = p.each(func(ctx context.Context, to *destination) error { return to.mountAll(ctx, holders) })(ctx)
	for err == nil {
		round := p.assign(map[store.Digest]*destination{})
		if len(round) == 0 {
			break
		}
		err = p.send(ctx, round)
	}
	return err
}

// survey records the blobs that each repository lacks. For every other blob, it returns a repository that holds it.
func (p *imagePush) survey(ctx context.Context) (map[store.Digest]*destination, error) {
	var mu sync.Mutex
	holders := map[store.Digest]*destination{}
	err := p.each(func(ctx context.Context, to *destination) error {
		asked := map[store.Digest]bool{}
		for _, image := range to.images {
			for _, d := range image.Blobs {
				if asked[d.Digest] {
					continue
				}
				asked[d.Digest] = true
				switch present, err := to.has(ctx, "blobs", d); {
				case err != nil:
					return err
				case present:
					to.pushed.Skipped += d.Size
					mu.Lock()
					holders[d.Digest] = to
					mu.Unlock()
				default:
					to.wants = append(to.wants, d)
				}
			}
		}
		return nil
	})(ctx)
	return holders, err
}

type delivery struct {
	blob oci.Descriptor
	to   *destination
}

// assign plans to upload each blob with no holder to the first repository that lacks it, which becomes its holder.
func (p *imagePush) assign(holders map[store.Digest]*destination) []delivery {
	var round []delivery
	for _, to := range p.destinations {
		var later []oci.Descriptor
		for _, d := range to.wants {
			if holders[d.Digest] != nil {
				later = append(later, d)
			} else {
				holders[d.Digest], round = to, append(round, delivery{d, to})
			}
		}
		to.wants = later
	}
	return round
}

// send uploads distinct blobs. Those packed in archives are read in one pass, while the others upload in parallel.
func (p *imagePush) send(ctx context.Context, round []delivery) error {
	var loose []delivery
	packed := map[store.Digest]delivery{}
	for _, next := range round {
		if _, layer := p.source.Layer(next.blob.Digest); layer {
			loose = append(loose, next)
		} else {
			packed[next.blob.Digest] = next
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pushJobs)
	group.Go(func() error {
		wanted := func(d store.Digest) bool { return packed[d].to != nil }
		return p.source.Packed(ctx, wanted, func(d oci.Descriptor, r io.Reader) error {
			first := &borrowed{r: r}
			defer first.Close()
			var opened atomic.Bool
			return packed[d.Digest].upload(ctx, func() (io.ReadCloser, error) {
				if opened.Swap(true) {
					return p.source.Open(ctx, d)
				}
				return first, nil
			})
		})
	})
	for _, next := range loose {
		group.Go(func() error {
			return next.upload(ctx, func() (io.ReadCloser, error) { return p.source.Open(ctx, next.blob) })
		})
	}
	return group.Wait()
}

func (d delivery) upload(ctx context.Context, open func() (io.ReadCloser, error)) error {
	if err := d.to.putBlob(ctx, d.blob, open); err != nil {
		return d.to.failed(err)
	}
	d.to.mu.Lock()
	defer d.to.mu.Unlock()
	d.to.pushed.Sent += d.blob.Size
	return nil
}

// borrowed reads one member of an archive's stream. The transport may still read the body of a failed request, so Close
// cuts it off, after which the stream can safely move on to the next member.
type borrowed struct {
	mu sync.Mutex
	r  io.Reader
}

func (l *borrowed) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.r == nil {
		return 0, fs.ErrClosed
	}
	return l.r.Read(p)
}

func (l *borrowed) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.r = nil
	return nil
}

// mountAll mounts one blob at a time, because each may need a new token that covers the repository it comes from.
func (to *destination) mountAll(ctx context.Context, holders map[store.Digest]*destination) error {
	var refused []oci.Descriptor
	for _, d := range to.wants {
		switch mounted, err := to.mount(ctx, d, holders[d.Digest].ref.Repository); {
		case err != nil:
			return err
		case mounted:
			to.mounted += d.Size
		default:
			refused = append(refused, d)
		}
	}
	to.wants = refused
	return nil
}

// mount asks the registry to link a blob from another of its repositories into this one.
func (r *Repository) mount(ctx context.Context, d oci.Descriptor, from string) (mounted bool, err error) {
	address := r.session.url("blobs", "uploads/") + "?" + url.Values{"mount": {string(d.Digest)}, "from": {from}}.Encode()
	err = r.client.fetcher.Retry(ctx, blobName(d), func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
		if err != nil {
			return err
		}
		resp, err := r.session.do(req)
		if statusOf(err) != 0 && !asksToWait(err) {
			return nil
		} else if err != nil {
			return err
		}
		discard(resp)
		mounted = resp.StatusCode == http.StatusCreated
		if begun, err := resp.Location(); !mounted && err == nil {
			// The registry began an upload instead. If cancelling it fails, it expires by itself.
			if req, err := http.NewRequestWithContext(ctx, http.MethodDelete, begun.String(), nil); err == nil {
				_, _, _ = r.call(req)
			}
		}
		return nil
	})
	return mounted, err
}
