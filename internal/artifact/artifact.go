// Package artifact opens, describes and verifies whatever a build wrote, wherever it lies.
//
// The packages below it hold what builders and nodes both need in order to read and write those things: OCI layouts,
// registries, bundles, updates, exports and signed disk files. None of them decides what goes into an artifact.
package artifact

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Kind names a sort of artifact as messages do, with an article.
type Kind string

// The kinds of artifact.
const (
	KindBundle  Kind = "a bundle"
	KindImage   Kind = "an image from --format image"
	KindUpdate  Kind = "an update for disks"
	KindRollout Kind = "an image from `bundler plans`"
)

// Artifact is an open OCI artifact that bundler wrote. Opening one does not check who signed it.
type Artifact struct {
	Kind   Kind
	Source oci.Signable
	Root   oci.Descriptor

	bundle *bundle.Bundle
	update *update.Update
	// title describes an ordinary image, of which nothing more is read.
	title string
}

// Close releases the files of an export. Other sources keep none open.
func (a Artifact) Close() error {
	if e, ok := a.Source.(*export.Export); ok {
		return e.Close()
	}
	return nil
}

// Bundle returns the artifact as a bundle, or an error that tells the user what it is instead.
func (a Artifact) Bundle() (*bundle.Bundle, error) {
	switch a.Kind {
	case KindBundle:
		return a.bundle, nil
	case KindUpdate:
		return nil, failure.Input.Errorf("%s is %s, which `bundler-node upgrade` installs; this needs the bundle, which the same build wrote to DIR/oci", a.Root.Digest, a.Kind)
	case KindRollout:
		return nil, failure.Input.Errorf("%s is %s, which only verify, sign, push, export and import take; name the bundle that it was made from", a.Root.Digest, a.Kind)
	}
	return nil, failure.Input.Errorf("%s is %s, which only verify, sign, push, export and import take; use a container tool on it, or build with --format oci,image", a.Root.Digest, a.Kind)
}

// Update returns the artifact as an update, or an error that tells the user what it is instead.
func (a Artifact) Update() (*update.Update, error) {
	if a.Kind != KindUpdate {
		return nil, failure.Input.Errorf("%s is %s, not an update for disks; a build with a disk format, such as --format raw, writes one to DIR/update", a.Root.Digest, a.Kind)
	}
	return a.update, nil
}

// Arches lists the architectures of a bundle or an update, and none for any other kind.
func (a Artifact) Arches() []rke2.Arch {
	switch a.Kind {
	case KindBundle:
		return a.bundle.Arches()
	case KindUpdate:
		return a.update.Arches()
	}
	return nil
}

// Base returns the artifact that this one is a delta of, or nil if it is whole.
func (a Artifact) Base() *export.Base {
	if e, ok := a.Source.(*export.Export); ok {
		return e.Base
	}
	return nil
}

// Summary describes an artifact of any kind in one line.
type Summary struct {
	Title string
	Size  int64
}

// Summarise reads no payload.
func (a Artifact) Summarise(ctx context.Context) (Summary, error) {
	switch a.Kind {
	case KindBundle:
		report, err := a.DescribeBundle(ctx)
		return Summary{report.Title(), report.Size}, err
	case KindUpdate:
		report, err := a.DescribeUpdate(ctx)
		return Summary{report.Title(), report.Size}, err
	}
	graph, err := oci.Walk(ctx, a.Source, a.Root)
	return Summary{a.title, distinctSize(graph.Blobs)}, err
}

// distinctSize adds up the sizes of blobs, and counts each digest once.
func distinctSize(blobs []oci.Descriptor) (size int64) {
	counted := map[store.Digest]bool{}
	for _, blob := range blobs {
		if !counted[blob.Digest] {
			counted[blob.Digest] = true
			size += blob.Size
		}
	}
	return size
}
