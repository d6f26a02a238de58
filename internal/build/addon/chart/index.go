package chart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const maxIndex = 64 << 20

// Indexes caches repository indexes for one run. The zero value is ready to use, and safe for concurrent use.
type Indexes struct {
	mu     sync.Mutex
	byRepo map[string]index
}

// index holds a repository's usable entries, by chart and version.
type index map[string]map[string]entry

type entry struct {
	Version string
	URLs    []string
	Digest  string
	Removed bool
}

func (r *resolver) index(ctx context.Context, repo *url.URL) (index, error) {
	r.Indexes.mu.Lock()
	defer r.Indexes.mu.Unlock()
	if known, ok := r.Indexes.byRepo[repo.String()]; ok {
		return known, nil
	}
	address := repo.JoinPath("index.yaml").String()
	blob, err := r.Fetcher.Get(ctx, fetch.Item{URL: address, MaxSize: maxIndex, Auth: repositoryLogin(repo.String(), address)})
	if errors.Is(err, fetch.ErrNotFound) {
		return nil, fmt.Errorf("%w; check that repo is the address that `helm repo add` takes", err)
	} else if err != nil {
		return nil, err
	}
	data, err := r.Store.Read(blob.Digest, maxIndex)
	if err != nil {
		return nil, err
	}
	charts, err := parseIndex(data)
	if err != nil {
		return nil, failure.Input.Errorf("its index.yaml is not a Helm repository's index; check repo: %.300s", err.Error())
	}
	if r.Indexes.byRepo == nil {
		r.Indexes.byRepo = map[string]index{}
	}
	r.Indexes.byRepo[repo.String()] = charts
	return charts, nil
}

func parseIndex(data []byte) (index, error) {
	var document struct{ Entries map[string][]entry }
	var err error
	// Both decoders skip values of the wrong type, so one bad entry does not spoil the index.
	data = textfile.Decode(data)
	if json.Valid(data) {
		err = json.Unmarshal(data, &document)
	} else {
		err = yaml.Unmarshal(data, &document)
	}
	if document.Entries == nil {
		return nil, errors.Join(errors.New("it has no entries"), err)
	}
	charts := index{}
	for name, entries := range document.Entries {
		for _, e := range entries {
			if _, seen := charts[name][e.Version]; seen || e.Version == "" || len(e.URLs) == 0 || e.Removed {
				continue
			}
			if charts[name] == nil {
				charts[name] = map[string]entry{}
			}
			charts[name][e.Version] = e
		}
	}
	return charts, nil
}

func (r *resolver) findInIndex(ctx context.Context, repo, name string, want selector) (version string, file lock.ChartFile, err error) {
	base, err := url.Parse(repo)
	if err != nil {
		return "", file, failure.Input.Mark(err)
	}
	charts, err := r.index(ctx, base)
	if err != nil {
		return "", file, err
	}
	if charts[name] == nil {
		return "", file, failure.Input.Errorf("the repository has no chart %s; choose one of: %s", name, abbreviate(alikeFirst(name, charts)))
	}
	if version, err = want.choose(name, slices.Collect(maps.Keys(charts[name]))); err != nil {
		return "", file, err
	}
	chosen := charts[name][version]
	address, err := chosen.address(base)
	if err != nil {
		return "", file, err
	}
	var digest store.Digest
	if chosen.Digest != "" {
		if digest, err = store.ParseDigest("sha256:" + strings.TrimPrefix(strings.ToLower(chosen.Digest), "sha256:")); err != nil {
			return "", file, failure.Verification.Errorf("the index has a bad digest for %s; tell the repository's owner: %w", version, err)
		}
	}
	if isOCI(address) {
		file, err = r.pull(ctx, withTag(address, version), digest)
	} else {
		file, err = r.download(ctx, repo, address, digest)
	}
	return version, file, err
}

func (e entry) address(repo *url.URL) (string, error) {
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

// alikeFirst lists the charts, starting with those that share the longest prefix with name.
func alikeFirst(name string, charts index) []string {
	shared := func(other string) (n int) {
		for n < min(len(name), len(other)) && name[n] == other[n] {
			n++
		}
		return n
	}
	names := slices.Sorted(maps.Keys(charts))
	slices.SortStableFunc(names, func(a, b string) int { return shared(b) - shared(a) })
	return names
}
