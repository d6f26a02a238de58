package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imagelist"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
)

// imageLists pins the downloads in images.lists into locked, and continues with a profile that has their entries.
func (r *resolver) imageLists(ctx context.Context, locked *lock.Lock) error {
	complete := *r.profile
	complete.Images.Lists = slices.Clone(complete.Images.Lists)
	var pinned []lock.Input
	for i, list := range complete.Images.Lists {
		if list.URL == "" {
			continue
		}
		input, entries, err := r.downloadList(ctx, list)
		if err != nil {
			return list.At.Errorf("images.lists: %w", err)
		}
		pinned, complete.Images.Lists[i].Entries = append(pinned, input), entries
	}
	slices.SortFunc(pinned, func(a, b lock.Input) int { return cmp.Compare(a.URL, b.URL) })
	r.profile, locked.ImageLists = &complete, slices.Compact(pinned)
	return nil
}

// downloadList pins a list and reads it.
func (r *resolver) downloadList(ctx context.Context, list profile.ImageList) (lock.Input, []imagelist.Entry, error) {
	input, err := r.pinURL(ctx, PartImages, fetch.Item{URL: list.URL, Digest: list.Digest, MaxSize: imagelist.MaxSize})
	if err != nil {
		return lock.Input{}, nil, err
	}
	data, err := r.Store.Read(input.Digest, imagelist.MaxSize)
	if err != nil {
		return lock.Input{}, nil, failure.Input.Mark(err)
	}
	entries, err := imagelist.Parse(list.URL, data)
	return input, entries, err
}
