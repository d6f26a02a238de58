package serve

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// deferred has the repositories in RKE2's archives. An archive is unpacked only when a client asks for one of them, so
// that the pass which finds an image's manifest can also keep its layers.
type deferred struct {
	catalogs []bundleImages
	// paths has the repositories without their registries, and names has them both with and without.
	paths map[string]bool
	names []string
	// others has the paths of the remaining images.
	others map[string]bool
	// failed is set once an archive has turned out to be damaged.
	failed atomic.Bool

	mutex    sync.Mutex
	searches map[[2]string]*search
	running  sync.WaitGroup
}

// search finds the images that one name can mean. images is set once done is closed.
type search struct {
	done   chan struct{}
	images *imageSet
}

// addAllImages lists the image archives. If one is damaged, it skips that bundle's archives and serves the rest.
func (s *Site) addAllImages(catalogs []bundleImages) {
	defer close(s.indexed)
	d := &s.deferred
	d.catalogs, d.paths, d.others, d.searches = catalogs, map[string]bool{}, map[string]bool{}, map[[2]string]*search{}
	for i, held := range catalogs {
		origins, err := held.archives.Preview(s.life)
		if err != nil {
			catalogs[i].damaged = true
			s.warnOfDamage(i, err)
		}
		for _, path := range held.archives.Unread {
			s.log.Warnf("not serving the images in %s, which bundler cannot decompress; use .tar.zst or .tar.gz", path)
		}
		for _, origin := range origins {
			d.paths[origin.Repository], d.names = true, append(d.names, origin.Repository, fullName(origin.Registry, origin.Repository))
		}
	}
	s.all = s.gather(func(path string) bool { return !d.paths[path] })
	for name := range s.all.full {
		_, path, _ := strings.Cut(name, "/")
		d.others[path] = true
	}
	if s.all.whole {
		s.log.Stepf("all images are ready, in %d repositories", len(d.others)+len(d.paths))
	}
}

// gather arranges the images of all bundles whose path want accepts, and unpacks what that takes.
func (s *Site) gather(want func(path string) bool) *imageSet {
	catalogs, whole := slices.Clone(s.deferred.catalogs), true
	for i, held := range catalogs {
		if held.damaged {
			whole = false
			continue
		}
		c, err := held.archives.Search(s.life, want, s.scratch.keep)
		if err != nil {
			whole = false
			s.warnOfDamage(i, err)
			continue
		}
		catalogs[i].catalog = c
	}
	images, err := s.arrange(catalogs, want, s.log.Warnf)
	if err != nil {
		s.log.Warnf("not serving RKE2's images: %v", err)
		return s.early
	}
	images.whole = whole
	return images
}

func (s *Site) warnOfDamage(bundle int, err error) {
	s.deferred.failed.Store(true)
	if s.life.Err() == nil {
		s.log.Warnf("not serving RKE2's images of %s:%s: %v", s.Bundles[bundle].Repository, s.deferred.catalogs[bundle].Root.Digest.Short(), err)
	}
}

// imagesFor returns a set that has every image which a request's name can mean, as a path or with a registry in front.
func (s *Site) imagesFor(ctx context.Context, name string) (*imageSet, *refusal) {
	if refused := await(ctx, s.indexed); refused != nil {
		return nil, refused
	}
	_, rest, _ := strings.Cut(name, "/")
	if !s.deferred.paths[name] && !s.deferred.paths[rest] {
		return s.all, nil
	}
	// Only paths that exist form the key, so that requests cannot make up ever more searches.
	var paths [2]string
	copy(paths[:], slices.DeleteFunc([]string{name, rest}, func(path string) bool { return !s.deferred.paths[path] && !s.deferred.others[path] }))
	found := s.search(paths)
	if refused := await(ctx, found.done); refused != nil {
		return nil, refused
	}
	return found.images, nil
}

// search runs apart from the request, so that a client which times out and retries finds it done.
func (s *Site) search(paths [2]string) *search {
	d := &s.deferred
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.searches[paths] != nil {
		return d.searches[paths]
	}
	started := &search{done: make(chan struct{}), images: s.early}
	d.searches[paths] = started
	if s.life.Err() != nil {
		close(started.done)
		return started
	}
	d.running.Go(func() {
		defer close(started.done)
		started.images = s.gather(func(path string) bool { return slices.Contains(paths[:], path) })
	})
	return started
}

// wait returns once no search runs. The site's life must have ended, so that none starts.
func (d *deferred) wait() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.running.Wait()
}

func await(ctx context.Context, done chan struct{}) *refusal {
	select {
	case <-ctx.Done():
		return refuse(http.StatusServiceUnavailable, "UNAVAILABLE", "RKE2's images are still being listed; try again")
	case <-done:
		return nil
	}
}
