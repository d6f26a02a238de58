package resolve

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
)

// Prefetch downloads images while Profile pins RKE2's archives, for a caller that goes on to Fetch. A nil Prefetch
// downloads nothing.
type Prefetch struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	once    sync.Once

	images []lock.Image
	err    error
}

// NewPrefetch returns a Prefetch for Sources. It must be stopped before the store is closed.
func NewPrefetch(ctx context.Context) *Prefetch {
	ctx, cancel := context.WithCancel(ctx)
	return &Prefetch{ctx: ctx, cancel: cancel}
}

// Stop ends the downloads, which a later build can resume.
func (p *Prefetch) Stop() {
	p.cancel()
	p.running.Wait()
}

// start has an effect only the first time.
func (p *Prefetch) start(sources image.Sources, images []lock.Image) {
	if p == nil || len(images) == 0 {
		return
	}
	p.once.Do(func() {
		p.images = images
		p.running.Go(func() { p.err = image.Fetch(p.ctx, sources, images) })
	})
}

// finish waits for the downloads, and returns those of the wanted images that remain to be fetched.
func (p *Prefetch) finish(ctx context.Context, wanted []lock.Image) ([]lock.Image, error) {
	if p == nil {
		return wanted, nil
	}
	// A reference has one pin throughout a run.
	started := map[string]bool{}
	for _, pinned := range p.images {
		started[pinned.Ref] = true
	}
	rest := slices.DeleteFunc(slices.Clone(wanted), func(pinned lock.Image) bool { return started[pinned.Ref] })
	if len(wanted)-len(rest) < len(started) {
		// RKE2's archives turned out to hold one of the images, whose download must neither delay nor fail the build.
		p.Stop()
		return wanted, nil
	}
	defer context.AfterFunc(ctx, p.cancel)()
	p.running.Wait()
	if errors.Is(p.err, fetch.ErrOffline) {
		// Trying again costs nothing, and the error then names every image that is missing.
		return wanted, nil
	}
	return rest, p.err
}
