// Package serve serves bundles in place over HTTP, read-only, as a registry, a Helm repository and RPM repositories.
package serve

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/pkg/store"
)

const (
	apiHeader  = "Docker-Distribution-API-Version"
	apiVersion = "registry/2.0"
)

// plainName matches names that are safe in a URL and a .repo file. An unverified bundle could have any name.
var plainName = regexp.MustCompile(`^[a-z0-9]+(?:(?:[._]|-+)[a-z0-9]+)*$`)

// Log takes messages for the operator, from any goroutine.
type Log interface {
	Stepf(format string, args ...any)
	Warnf(format string, args ...any)
}

// Site is the http.Handler of some bundles.
type Site struct {
	// Bundles are in the order given.
	Bundles []Offer
	// Charts has one of each name and version.
	Charts []chart.Published

	log Log
	// life is the context of background work that requests share. Close cancels it.
	life    context.Context
	end     context.CancelFunc
	reading sync.WaitGroup

	// own has the repositories of the bundles themselves, and of the charts.
	own repositories
	// files and repoFiles are by URL path.
	files     map[string]file
	repoFiles map[string]string
	// blobs deduplicates content across bundles. Once requests can come, arranging guards it.
	blobs     map[store.Blob]*blob
	arranging sync.Mutex

	// early has the images that are known without reading an archive. all and deferred are set once indexed is closed.
	early, all *imageSet
	deferred   deferred
	indexed    chan struct{}
	scratch    *scratch
}

// Offer says under which names a bundle is served.
type Offer struct {
	Repository string
	// Tags has the short digest, preceded by "latest" unless a later bundle has the same name.
	Tags []string
	// RepoFile is the URL path of the .repo file, if the bundle has packages.
	RepoFile string
	// Images are those that the bundle says it holds.
	Images []bundle.Image
}

type file struct {
	mediaType string
	content   *blob
}

// New reads the bundles' metadata and charts, and starts to check RKE2's image archives in the background. Each Source
// must be an oci.Local. If bundles share a tag, the last wins. Blobs are unpacked to scratchDir.
func New(ctx context.Context, bundles []*bundle.Bundle, scratchDir string, log Log) (*Site, error) {
	s := &Site{
		log: log, own: repositories{}, files: map[string]file{}, repoFiles: map[string]string{},
		blobs: map[store.Blob]*blob{}, indexed: make(chan struct{}),
	}
	if err := s.addBundles(ctx, bundles); err != nil {
		return nil, err
	}
	catalogs, err := s.addEarlyImages(ctx, bundles)
	if err != nil {
		return nil, err
	}
	// Requests that are running when ctx ends may still need this work.
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.scratch = newScratch(s.life, scratchDir, log)
	s.reading.Go(func() { s.addAllImages(catalogs) })
	return s, nil
}

// Close ends the background work, and frees the scratch space.
func (s *Site) Close() error {
	s.end()
	s.reading.Wait()
	s.deferred.wait()
	return s.scratch.close()
}

func (s *Site) addBundles(ctx context.Context, bundles []*bundle.Bundle) error {
	parts, latest := make([][]*bundle.Platform, len(bundles)), map[string]store.Digest{}
	for i, b := range bundles {
		var err error
		if parts[i], err = b.Platforms(ctx); err != nil {
			return err
		}
		latest[parts[i][0].Name] = b.Root.Digest
	}
	var charts []chart.Published
	for i, b := range bundles {
		name := parts[i][0].Name
		if !plainName.MatchString(name) {
			return failure.Verification.Errorf("the bundle %s is called %.80q, which is not a valid name; build it again", b.Root.Digest, name)
		}
		offer := Offer{Repository: "bundles/" + name, Tags: []string{b.Root.Digest.Short()}}
		if latest[name] == b.Root.Digest {
			offer.Tags = slices.Insert(offer.Tags, 0, oci.DefaultTag)
		}
		for _, p := range parts[i] {
			offer.Images = append(offer.Images, p.Images...)
		}
		repo := s.own.at(offer.Repository)
		err := s.addArtifact(ctx, b, repo, offer.Tags)
		if err == nil {
			offer.RepoFile, err = s.addPackages(ctx, name, offer.Tags, parts[i], repo)
		}
		if err == nil {
			charts, err = appendCharts(ctx, charts, parts[i])
		}
		if err != nil {
			return fmt.Errorf("the bundle %s:%s: %w", name, b.Root.Digest.Short(), err)
		}
		s.Bundles = append(s.Bundles, offer)
	}
	return s.addCharts(charts)
}

// addArtifact offers the bundle itself, and all that refers to it.
func (s *Site) addArtifact(ctx context.Context, b *bundle.Bundle, repo *repository, tags []string) error {
	source, ok := b.Source.(oci.Local)
	if !ok {
		return failure.Input.Errorf("it is in a registry; `bundler pull` it to a directory, and serve that")
	}
	attached, err := source.Signatures(ctx, b.Root)
	if err != nil {
		return err
	}
	graph, err := oci.Walk(ctx, source, append([]oci.Descriptor{b.Root}, attached...)...)
	if err != nil {
		return err
	}
	for _, d := range graph.Blobs {
		repo.blobs[d.Digest] = s.share(d, inLayout(source, d))
	}
	for _, m := range graph.Manifests {
		repo.addManifest(m)
		if a, ok := m.AttachedTo(b.Root.Digest); ok && a.Tag != "" {
			repo.tags[a.Tag] = m.Digest
		}
	}
	for _, tag := range tags {
		repo.tags[tag] = b.Root.Digest
	}
	return nil
}

// share records one more copy of a blob.
func (s *Site) share(d oci.Descriptor, o origin) *blob {
	if s.blobs[d.Blob()] == nil {
		s.blobs[d.Blob()] = &blob{Blob: d.Blob()}
	}
	s.blobs[d.Blob()].add(o)
	return s.blobs[d.Blob()]
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(apiHeader, apiVersion)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if refused := s.route(w, r); refused != nil {
		refused.send(w)
	}
}

func (s *Site) route(w http.ResponseWriter, r *http.Request) *refusal {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return refuse(http.StatusMethodNotAllowed, "UNSUPPORTED", "`bundler serve` is read-only")
	}
	if strings.HasPrefix(r.URL.Path+"/", "/v2/") {
		return s.registry(w, r)
	}
	f, ok := s.files[r.URL.Path]
	if settings, isRepo := s.repoFiles[r.URL.Path]; isRepo {
		f, ok = repoFile(r, settings), true
	}
	if !ok {
		return refuse(http.StatusNotFound, "NAME_UNKNOWN", "there is nothing at %.200q; see /v2/_catalog, /charts/index.yaml and /rpm/NAME/latest/bundler.repo", r.URL.Path)
	}
	return s.send(w, r, f.mediaType, f.content)
}
