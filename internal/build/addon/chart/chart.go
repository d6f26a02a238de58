// Package chart pins Helm charts and renders them as a cluster will. It is the only package that imports Helm.
package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// Chart is a loaded chart. It never changes, and is safe for concurrent use.
type Chart struct {
	name, version string
	files         files  // with packed subcharts unpacked
	archive       []byte // as published; nil for a directory
	lacksCRDs     bool   // crds/ was taken out

	// inline caches the result of Inline, because packing is slow.
	inline struct {
		sync.Once
		archive []byte
		err     error
	}
}

// Load reads a packaged chart.
func Load(packed []byte) (*Chart, error) {
	content, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	return newChart(content, packed)
}

// Open loads a chart that Resolve has pinned, from the store alone.
func Open(blobs *store.Store, wanted *profile.Chart, pinned lock.Chart) (*Chart, error) {
	c, err := open(blobs, pinned)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(wanted), err)
	}
	return c, nil
}

func open(blobs *store.Store, pinned lock.Chart) (*Chart, error) {
	if !pinned.Folder {
		packed, err := blobs.Read(pinned.Digest, maxArchive)
		if err != nil {
			return nil, err
		}
		return Load(packed)
	}
	plain, err := blobs.Read(pinned.Digest, 2*maxUnpacked)
	if err != nil {
		return nil, err
	}
	content, err := readTar(plain)
	if err != nil {
		return nil, err
	}
	for _, dependency := range pinned.Dependencies {
		name := path.Join(dependency.Into, dependency.Name+"-"+dependency.Version+".tgz")
		if content[name], err = blobs.Read(dependency.Digest, maxArchive); err != nil {
			return nil, err
		}
	}
	return newChart(content, nil)
}

func newChart(content files, packed []byte) (*Chart, error) {
	flat, err := content.flatten()
	if err != nil {
		return nil, err
	}
	if err := checkMetadataPlaceholders(flat); err != nil {
		return nil, err
	}
	loaded, err := flat.load()
	if err != nil {
		return nil, err
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(sub *helm.Chart) bool { return sub.Name() == dependency.Name }) {
			return nil, failure.Input.Errorf("Chart.yaml depends on %s, which charts/ lacks; package the chart after `helm dependency build`, or give its directory", dependency.Name)
		}
	}
	return &Chart{name: loaded.Name(), version: loaded.Metadata.Version, files: flat, archive: packed}, nil
}

// load returns a new copy of the chart each time, because Helm modifies the chart that it renders.
func (f files) load() (*helm.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, name := range f.names() {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: bytes.Clone(f[name])})
	}
	loaded, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, failure.Input.Errorf("Helm cannot load the chart; correct it: %w", err)
	}
	sortSubcharts(loaded)
	return loaded, nil
}

// sortSubcharts makes the order of subcharts deterministic. Helm loads them in map order.
func sortSubcharts(c *helm.Chart) {
	slices.SortFunc(c.Dependencies(), func(a, b *helm.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, sub := range c.Dependencies() {
		sortSubcharts(sub)
	}
}

func (c *Chart) String() string {
	if c.lacksCRDs {
		return "chart " + c.name + " " + c.version + " without its CRDs"
	}
	return "chart " + c.name + " " + c.version
}

func describe(wanted *profile.Chart) string {
	switch {
	case wanted.Local != nil:
		return "chart " + wanted.Local.Name
	case wanted.URL != "":
		return "chart " + redact(wanted.URL)
	case wanted.Version != "":
		return fmt.Sprintf("chart %s %s from %s", wanted.Name, wanted.Version, redact(wanted.Repo))
	}
	return fmt.Sprintf("chart %s from %s", wanted.Name, redact(wanted.Repo))
}

// redact returns a URL without its login and query, which may be secret, for use in a message.
func redact(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an address that is not valid"
	}
	return parsed.Scheme + "://" + parsed.Host + parsed.Path
}
