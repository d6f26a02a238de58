package bundlepatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/pkg/store"
)

// Job is what a patch must do so that some entries of a platform can be read.
type Job struct {
	// Scratch is the space that Start needs.
	Scratch int64

	source   oci.Source
	patch    *patch.Patch
	platform *bundle.Platform
	needs    *patch.Needs
	old      *oldContent
	space    *scratch.File
	applier  *patch.Applier
}

// ErrLacksBase is in the middle of the error of a patch whose old content is not at hand.
var ErrLacksBase = errors.New("as its base")

// NewJob finds all the old content that the entries need, and writes nothing. p is the patch that src carries. If
// none of the entries has a layer that it replaces, the Job is nil.
func NewJob(ctx context.Context, src oci.Source, p *patch.Patch, platform *bundle.Platform, entries []bundle.Entry, old Old) (*Job, error) {
	j := &Job{source: src, patch: p, platform: platform}
	targets, err := j.targets(entries)
	if err != nil || len(targets) == 0 {
		return nil, err
	}
	if j.needs, err = p.Needs(targets); err != nil {
		return nil, err
	}
	if j.old, err = old.find(ctx, j.needs.Held); err != nil {
		return nil, err
	}
	if j.old.missing != "" {
		return nil, failure.Input.Errorf("the patch needs %s %w, for %s", baseOf(src), ErrLacksBase, j.old.missing)
	}
	j.Scratch = j.needs.Scratch + j.old.scratch
	return j, nil
}

func baseOf(src oci.Source) string {
	if e, ok := src.(*export.Export); ok && e.Base != nil {
		return e.Base.String()
	}
	return "an older bundle"
}

// way is how a patch gives an entry.
type way int

const (
	// byLayers is for an entry whose layers are all carried, borrowed or made byte for byte.
	byLayers way = iota
	asMember
	repacked
)

func (j *Job) wayOf(entry bundle.Entry) way {
	inParts := func(layer store.Digest) bool {
		_, whole := j.patch.Makes(layer)
		return export.Patched(j.source, layer) && !whole
	}
	_, signed := bundle.ContentsOf(j.platform.Layer(entry.Digest))
	switch {
	case entry.Size > 0 && entry.Archive != "" && inParts(entry.Archive):
		return asMember
	case signed && CanRepack(entry) && inParts(entry.Digest):
		return repacked
	}
	return byLayers
}

// Repacks reports whether Contents gives another archive with the entry's images. The Job may be nil.
func (j *Job) Repacks(entry bundle.Entry) bool { return j != nil && j.wayOf(entry) == repacked }

// targets lists the recipes that the entries need.
func (j *Job) targets(entries []bundle.Entry) ([]store.Digest, error) {
	targets := map[store.Digest]bool{}
	for _, entry := range entries {
		switch j.wayOf(entry) {
		case asMember:
			targets[Key(entry.Archive, entry.Digest)] = true
		case repacked:
			// The listing says which recipes are needed, and is itself made by one.
			contents, _ := bundle.ContentsOf(j.platform.Layer(entry.Digest))
			targets[Key(entry.Digest, contents.Listing)] = true
			for _, key := range j.patch.Targets() {
				if strings.HasPrefix(string(key), keyPrefix(entry.Digest)) {
					targets[key] = true
				}
			}
		case byLayers:
			for _, layer := range entry.Layers() {
				if export.Patched(j.source, layer) {
					targets[layer] = true
				}
			}
		}
	}
	for key := range targets {
		if _, ok := j.patch.Makes(key); !ok {
			return nil, patch.Damaged(errors.New("it lacks a recipe for a layer that it replaces"))
		}
	}
	return slices.Sorted(maps.Keys(targets)), nil
}

// Start unpacks the old content into a scratch file on the filesystem of dir. Close frees it, even if Start fails.
func (j *Job) Start(ctx context.Context, dir string) (err error) {
	if j.space, err = scratch.New(dir); err != nil {
		return fmt.Errorf("a patch needs scratch space: %w", err)
	}
	held, err := j.old.load(ctx, j.space)
	if err != nil {
		return err
	}
	j.applier, err = j.needs.Prepare(ctx, held, j.space)
	return err
}

// Close frees the scratch space. The Job may be nil.
func (j *Job) Close() error {
	if j == nil || j.space == nil {
		return nil
	}
	space := j.space
	j.space, j.applier = nil, nil
	return space.Close()
}
