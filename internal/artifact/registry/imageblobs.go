package registry

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// blobs uploads each missing blob to one repository and mounts it in the others. Where the registry refuses to mount
// it, the blob is uploaded again.
func (p *ImagePush) blobs(ctx context.Context) error {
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
func (p *ImagePush) survey(ctx context.Context) (map[store.Digest]*destination, error) {
	var mu sync.Mutex
	holders := maps.Clone(p.holders)
	err := p.each(func(ctx context.Context, to *destination) error {
		asked := map[store.Digest]bool{}
		for _, image := range to.images {
			for _, d := range image.Blobs {
				if asked[d.Digest] {
					continue
				}
				asked[d.Digest] = true
				switch state, err := to.look(ctx, d); {
				case err != nil:
					return err
				case state == lacking:
					to.wants = append(to.wants, d)
					continue
				case state == present:
					to.pushed.Skipped += d.Size
				}
				mu.Lock()
				holders[d.Digest] = to
				mu.Unlock()
			}
		}
		return nil
	})(ctx)
	return holders, err
}

// presence says whether a repository has a blob.
type presence int

const (
	lacking presence = iota + 1
	present
	// uploaded is the state of a blob that this push has sent.
	uploaded
)

func (to *destination) look(ctx context.Context, d oci.Descriptor) (presence, error) {
	to.mu.Lock()
	state, known := to.presence[d.Digest]
	to.mu.Unlock()
	if known {
		return state, nil
	}
	held, err := to.has(ctx, "blobs", d)
	if err != nil {
		return lacking, err
	}
	state = lacking
	if held {
		state = present
	}
	to.mu.Lock()
	defer to.mu.Unlock()
	to.presence[d.Digest] = state
	return state, nil
}

func (to *destination) noteUpload(d oci.Descriptor) {
	to.mu.Lock()
	defer to.mu.Unlock()
	to.presence[d.Digest] = uploaded
	to.pushed.Sent += d.Size
}

type delivery struct {
	blob oci.Descriptor
	to   *destination
}

// assign plans to upload each blob with no holder to the first repository that lacks it, which becomes its holder.
func (p *ImagePush) assign(holders map[store.Digest]*destination) []delivery {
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
func (p *ImagePush) send(ctx context.Context, round []delivery) error {
	var loose []delivery
	packed := map[store.Digest]delivery{}
	for _, next := range round {
		if _, layer := p.source.Layer(next.blob.Digest); layer || p.holders[next.blob.Digest] != nil {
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
			return packed[d.Digest].upload(ctx, p.reopening(ctx, d, first))
		})
	})
	for _, next := range loose {
		group.Go(func() error {
			return next.upload(ctx, func() (io.ReadCloser, error) { return p.open(ctx, next.blob) })
		})
	}
	return group.Wait()
}

// open copies a layer of Compress from the registry itself, since another version of the compressor may have made
// it.
func (p *ImagePush) open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if holder := p.holders[d.Digest]; holder != nil {
		return holder.Open(ctx, d)
	}
	return p.source.Open(ctx, d)
}

// reopening returns a function that gives first, and on later calls seeks the blob in its archive.
func (p *ImagePush) reopening(ctx context.Context, d oci.Descriptor, first io.ReadCloser) func() (io.ReadCloser, error) {
	var opened atomic.Bool
	return func() (io.ReadCloser, error) {
		if opened.Swap(true) {
			return p.source.Open(ctx, d)
		}
		return first, nil
	}
}

func (d delivery) upload(ctx context.Context, open func() (io.ReadCloser, error)) error {
	if err := d.to.putBlob(ctx, d.blob, open); err != nil {
		return d.to.failed(err)
	}
	d.to.noteUpload(d.blob)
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
