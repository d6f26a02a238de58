package chart

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// publishedEntry has the shape and size of an entry in Bitnami's index.
const publishedEntry = `  - annotations:
      category: Infrastructure
      images: |
        - name: %[1]s
          image: registry.test/vendor/%[1]s:1.%[2]d.0-debian-12-r0
        - name: %[1]s-exporter
          image: registry.test/vendor/%[1]s-exporter:0.%[2]d.1-debian-12-r3
        - name: os-shell
          image: registry.test/vendor/os-shell:12-debian-12-r30
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: 1.%[2]d.0
    created: "2025-01-01T00:00:00.000000000Z"
    dependencies:
    - name: common
      repository: oci://registry.test/charts
      tags:
      - vendor-common
      version: 2.x.x
    description: An application that stores, indexes and serves data for other applications,
      with replication and metrics. It is packaged for production clusters.
    digest: %064[2]d
    home: https://charts.test
    icon: https://charts.test/assets/stacks/%[1]s/img/%[1]s-stack-220x234.png
    keywords:
    - %[1]s
    - database
    - cluster
    maintainers:
    - name: The vendor. All Rights Reserved.
      url: https://charts.test/maintainers
    name: %[1]s
    sources:
    - https://charts.test/tree/main/%[1]s
    urls:
    - https://charts.test/stable/%[1]s-1.%[2]d.0.tgz
    version: 1.%[2]d.0
`

func largeIndex(charts, versions int) []byte {
	text := []byte("apiVersion: v1\nentries:\n")
	for c := range charts {
		text = fmt.Appendf(text, "  app%d:\n", c)
		for v := range versions {
			text = fmt.Appendf(text, publishedEntry, fmt.Sprint("app", c), v*7919%versions)
		}
	}
	return text
}

func lookFor(t testing.TB, text []byte, name string, want selector) (entry, error) {
	s := &search{name: name, want: want}
	searches{s}.run(t.Context(), bytes.NewReader(text))
	if len(s.entries) > maxCandidates || len(s.others) > maxCandidates {
		t.Errorf("the search holds %d versions and %d names", len(s.entries), len(s.others))
	}
	if s.err != nil {
		return entry{}, s.err
	}
	return s.result()
}

func TestALongListGivesTheSameChoicesAndHints(t *testing.T) {
	t.Parallel()
	text := largeIndex(1, 3000)
	for want, version := range map[selector]string{
		{}: "1.2999.0", {exact: "1.7.0"}: "1.7.0", {exact: "v1.8.0"}: "1.8.0", {constraint: "<1.100.0"}: "1.99.0",
	} {
		if got, err := lookFor(t, text, "app0", want); err != nil || got.Version != version || !strings.HasSuffix(got.URLs[0], version+".tgz") {
			t.Errorf("%+v gives %+v, %v", want, got, err)
		}
	}
	_, err := lookFor(t, text, "app0", selector{exact: "2.0.0"})
	refused(t, err, failure.Input, "one of: 1.2999.0, 1.2998.0,", "1.2988.0 and 2988 more")
	_, err = lookFor(t, largeIndex(1000, 1), "app42x", selector{})
	refused(t, err, failure.Input, "one of: app42, app420, app421,", "and 988 more")
}

func TestSearchingAllocatesLessThanTheIndexHolds(t *testing.T) {
	// Under the race detector, regexp loses pooled buffers at random as it parses versions, so each chart has few.
	text := largeIndex(1000, 10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(lookFor(t, text, "app50", selector{}))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(len(text))/10 {
		t.Errorf("%d bytes were allocated for an index of %d", allocated, len(text))
	}
}

func TestAnAliasForAURLNeedsASmallIndex(t *testing.T) {
	t.Parallel()
	const aliased = "  old: [{version: 1.0.0, urls: &u [a.tgz]}]\n  app: [{version: 1.0.0, urls: *u}]\n"
	if got, err := lookFor(t, []byte("entries:\n"+aliased), "app", selector{}); err != nil || got.URLs[0] != "a.tgz" {
		t.Errorf("got %+v, %v", got, err)
	}
	large := append(largeIndex(1, 2000), aliased...)
	_, err := lookFor(t, large, "app", selector{})
	refused(t, err, failure.Input, "line 74005: an alias", "URL of the chart's archive")
	must(lookFor(t, large, "old", selector{}))
}

func gzipped(text []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(text))
	return must(&packed, w.Close()).Bytes()
}

func TestTheLimitAppliesToAnIndexOnceUnpacked(t *testing.T) {
	t.Parallel()
	must(lookFor(t, gzipped(largeIndex(2, 2)), "app1", selector{}))
	if testing.Short() {
		t.Skip("unpacks 512 MiB")
	}
	_, err := lookFor(t, bytes.Repeat(gzipped(bytes.Repeat([]byte("#"), 1<<20)), maxIndex>>20+1), "app", selector{})
	refused(t, err, failure.Input, "limit of 512")
}

func TestAnIndexIsDownloadedOnceAndNotKept(t *testing.T) {
	t.Parallel()
	b, cache := newBench(t), t.TempDir()
	b.src.Store, b.src.Indexes = must(store.Open(cache)), &Indexes{}
	defer b.src.Store.Close()
	b.src.Fetcher = must(fetch.New(b.src.Store, fetch.Options{Mirrors: []fetch.Mirror{must(fetch.ParseMirror(b.site.Mirror()))}}))
	check(t, b.site.File(repo+"/index.yaml", largeIndex(8, 10)))
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			_, err := b.try(profile.Chart{Repo: repo + "/"[:i%2], Name: fmt.Sprint("app", i)}, nil)
			if !errors.Is(err, fetch.ErrNotFound) || !strings.Contains(err.Error(), fmt.Sprintf("app%d-1.9.0.tgz", i)) {
				t.Errorf("app%d gives %v", i, err)
			}
		})
	}
	group.Wait()
	b.src.Indexes.Close()
	if n := b.site.Requests("index.yaml"); n != 1 {
		t.Errorf("the index was downloaded %d times", n)
	}
	check(t, filepath.WalkDir(cache, func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() && must(file.Info()).Size() > 1000 {
			t.Errorf("%s is left", name)
		}
		return err
	}))
}

func BenchmarkIndex(b *testing.B) {
	for name, text := range map[string][]byte{"140 charts": largeIndex(140, 400), "one chart": largeIndex(1, 56_000)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				must(lookFor(b, text, "app0", selector{}))
			}
		})
	}
}
