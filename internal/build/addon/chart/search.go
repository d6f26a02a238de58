package chart

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/build/addon/chart/repoindex"
)

const (
	// maxWholeIndex is the size up to which an index that cannot be streamed is parsed at once.
	maxWholeIndex = 2 << 20
	// maxCandidates is how many names or versions a search collects before it drops those that cannot matter.
	maxCandidates = 256

	withoutIndex = "set chart to the URL of the chart's archive, which needs no index"
)

var errIndexTooLarge = failure.Input.Errorf("its index.yaml is larger than the limit of %s; %s", bytesize.Size(maxIndex), withoutIndex)

// search looks for a version of a chart in an index. It keeps only the best match, and what an error would suggest.
type search struct {
	name string
	want selector

	entries map[string]entry
	others  []string // the names of other charts
	// These count what was dropped from each.
	moreEntries, moreOthers int

	done bool
	err  error
}

func (s *search) addOther(name string) {
	if len(s.entries) > 0 {
		return
	}
	s.others = append(s.others, name)
	if len(s.others) == maxCandidates {
		s.others, s.moreOthers = alikeFirst(s.name, s.others)[:shownChoices], s.moreOthers+maxCandidates-shownChoices
	}
}

func (s *search) addEntry(e entry) {
	_, isSettled := s.entries[s.want.literal()]
	if _, seen := s.entries[e.Version]; seen || isSettled {
		return
	}
	if len(s.entries) == maxCandidates {
		versions := newestFirst(slices.Collect(maps.Keys(s.entries)))
		best := slices.IndexFunc(versions, s.want.allows)
		for i, version := range versions {
			if i >= shownChoices && i != best {
				delete(s.entries, version)
				s.moreEntries++
			}
		}
	}
	s.entries[e.Version] = e
}

func (s *search) result() (entry, error) {
	if len(s.entries) == 0 {
		return entry{}, failure.Input.Errorf("the repository has no chart %s; choose one of: %s", s.name, abbreviate(alikeFirst(s.name, s.others), s.moreOthers))
	}
	version, err := s.want.chooseAmong(s.name, slices.Collect(maps.Keys(s.entries)), s.moreEntries)
	return s.entries[version], err
}

// alikeFirst sorts names, starting with those that share the longest prefix with name.
func alikeFirst(name string, names []string) []string {
	shared := func(other string) (n int) {
		for n < min(len(name), len(other)) && name[n] == other[n] {
			n++
		}
		return n
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(shared(b)-shared(a), cmp.Compare(a, b)) })
	return names
}

// searches share one pass over an index.
type searches []*search

func (all searches) Chart(name string) (wanted bool) {
	for _, s := range all {
		if s.name == name {
			wanted = true
		} else {
			s.addOther(name)
		}
	}
	return wanted
}

func (all searches) Entry(chart string, e repoindex.Entry) {
	for _, s := range all {
		if s.name == chart {
			s.addEntry(entry(e))
		}
	}
}

func (all searches) reset() {
	for _, s := range all {
		*s = search{name: s.name, want: s.want, entries: map[string]entry{}}
	}
}

func (all searches) run(ctx context.Context, file io.ReaderAt) {
	err := all.read(ctx, file)
	switch {
	case err == nil, errors.Is(err, errIndexTooLarge):
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, repoindex.ErrIndirect):
		err = failure.Input.Errorf("its index.yaml, %w stands where a chart, version, digest or URL should, which only an index of up to %s may have; %s",
			err, bytesize.Size(maxWholeIndex), withoutIndex)
	default:
		err = failure.Input.Errorf("its index.yaml is not a Helm repository's index; check repo: %.300s", err.Error())
	}
	for _, s := range all {
		s.done, s.err = true, err
	}
}

func (all searches) read(ctx context.Context, file io.ReaderAt) error {
	text, err := indexText(ctx, file)
	if err != nil {
		return err
	}
	all.reset()
	streamErr := repoindex.Stream(text, all)
	if streamErr == nil {
		return nil
	}
	if text, err = indexText(ctx, file); err != nil {
		return err
	}
	data, err := bytesize.ReadAll(text, maxWholeIndex)
	if err != nil {
		return streamErr
	}
	all.reset()
	return repoindex.Whole(data, all)
}

// indexText decodes an index. An object store serves one that was uploaded with gzip that way, whatever is asked for.
func indexText(ctx context.Context, file io.ReaderAt) (io.Reader, error) {
	stored := bufio.NewReaderSize(stream.Section(ctx, file, maxIndex), 64<<10)
	if magic, _ := stored.Peek(2); string(magic) != "\x1f\x8b" {
		return textfile.Reader(stored), nil
	}
	unpacked, err := gzip.NewReader(stored)
	if err != nil {
		return nil, err
	}
	return textfile.Reader(&cappedIndex{r: unpacked}), nil
}

// cappedIndex fails once more than maxIndex bytes have been read.
type cappedIndex struct {
	r    io.Reader
	size int64
}

func (c *cappedIndex) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.size += int64(n)
	if c.size > maxIndex {
		return 0, errIndexTooLarge
	}
	return n, err
}
