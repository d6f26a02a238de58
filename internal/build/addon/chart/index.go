package chart

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart/repoindex"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const maxIndex = 512 << 20

// Indexes keeps the repository indexes of one run on disk. The zero value is ready to use, and safe for concurrent use.
type Indexes struct {
	mu        sync.Mutex
	byAddress map[string]*index
}

// index is one repository's index.yaml.
type index struct {
	// waiting holds the searches that the next pass over the file will answer. Indexes.mu guards it.
	waiting []*search

	mu   sync.Mutex
	file *os.File
	err  error // of the download
}

type entry repoindex.Entry

// Close frees the disk space of the indexes. No search may be in progress.
func (x *Indexes) Close() {
	for _, known := range x.byAddress {
		if known.file != nil {
			_ = known.file.Close()
		}
	}
	x.byAddress = nil
}

// search answers s from the index at address. Searches that arrive during its download share one pass over it.
func (x *Indexes) search(ctx context.Context, address string, download func() (*os.File, error), s *search) error {
	known := x.enqueue(address, s)
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.file == nil && known.err == nil {
		known.file, known.err = download()
	}
	if known.err != nil {
		return known.err
	}
	if !s.done {
		x.dequeue(known).run(ctx, known.file)
	}
	return s.err
}

func (x *Indexes) enqueue(address string, s *search) *index {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byAddress == nil {
		x.byAddress = map[string]*index{}
	}
	if x.byAddress[address] == nil {
		x.byAddress[address] = &index{}
	}
	known := x.byAddress[address]
	known.waiting = append(known.waiting, s)
	return known
}

func (x *Indexes) dequeue(known *index) searches {
	x.mu.Lock()
	defer x.mu.Unlock()
	waiting := known.waiting
	known.waiting = nil
	return waiting
}

// downloadIndex keeps the index out of the cache, because no lock pins it and so no later run could use it.
func (r *resolver) downloadIndex(ctx context.Context, repo, address string) (*os.File, error) {
	file, err := r.Fetcher.GetTemp(ctx, fetch.Item{URL: address, MaxSize: maxIndex, Auth: repositoryLogin(repo, address)})
	switch {
	case errors.Is(err, fetch.ErrNotFound):
		return nil, fmt.Errorf("%w; check that repo is the address that `helm repo add` takes", err)
	case errors.Is(err, bytesize.ErrTooLarge):
		return nil, errIndexTooLarge
	}
	return file, err
}

// lookUp returns the entry that want selects in the index of repo.
func (r *resolver) lookUp(ctx context.Context, repo, name string, want selector) (entry, error) {
	base, err := url.Parse(repo)
	if err != nil {
		return entry{}, failure.Input.Mark(err)
	}
	indexURL, found := base.JoinPath("index.yaml").String(), &search{name: name, want: want}
	download := func() (*os.File, error) { return r.downloadIndex(ctx, base.String(), indexURL) }
	if err := r.Indexes.search(ctx, indexURL, download, found); err != nil {
		return entry{}, err
	}
	return found.result()
}

func (r *resolver) findInIndex(ctx context.Context, repo, name string, want selector) (version string, file lock.ChartFile, err error) {
	chosen, err := r.lookUp(ctx, repo, name, want)
	if err != nil {
		return "", file, err
	}
	version = chosen.Version
	address, err := chosen.address(repo)
	if err != nil {
		return "", file, err
	}
	digest, err := chosen.digest()
	if err != nil {
		return "", file, err
	}
	if isOCI(address) {
		file, err = r.pull(ctx, withTag(address, version), digest)
	} else {
		file, err = r.download(ctx, repo, address, digest)
	}
	return version, file, err
}

// digest returns "" if the index lists none.
func (e entry) digest() (store.Digest, error) {
	if e.Digest == "" {
		return "", nil
	}
	digest, err := store.ParseDigest("sha256:" + strings.TrimPrefix(strings.ToLower(e.Digest), "sha256:"))
	if err != nil {
		return "", failure.Verification.Errorf("the index has a bad digest for %s: %w; tell the repository's owner, or %s", e.Version, err, withoutIndex)
	}
	return digest, nil
}

func (e entry) address(repoURL string) (string, error) {
	repo, err := url.Parse(repoURL)
	if err != nil {
		return "", failure.Input.Mark(err)
	}
	target, err := url.Parse(e.URLs[0])
	if err == nil && !target.IsAbs() {
		target = repo.JoinPath("/").ResolveReference(target)
		if target.RawQuery == "" && target.Host == repo.Host {
			target.RawQuery = repo.RawQuery
		}
	}
	if err != nil || !isHTTP(target.String()) && !isOCI(target.String()) {
		return "", failure.Verification.Errorf("the index does not give %s an https, http or oci address; tell the repository's owner", e.Version)
	}
	return target.String(), nil
}
