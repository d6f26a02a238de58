package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/artifact/treeimage"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/sign"
)

// Artifact is what a build wrote, in any format.
type Artifact struct {
	Source oci.Signable
	Root   oci.Descriptor
	// One of these is set.
	opened *bundle.Bundle
	image  *treeimage.Image
	update *update.Update
	// rollout says what an image from `plans` carries.
	rollout string
}

// OpenBundle opens a BUNDLE argument that cannot be an image or an update.
func OpenBundle(ctx context.Context, con *Console, network *NetworkFlags, arg string) (*bundle.Bundle, error) {
	a, err := OpenArtifact(ctx, con, network, arg)
	if err != nil {
		return nil, err
	}
	return a.Bundle()
}

// OpenArtifact opens a BUNDLE argument for reading. For a folder or a file it sets up no network at all.
func OpenArtifact(ctx context.Context, con *Console, network *NetworkFlags, arg string) (Artifact, error) {
	at, err := locate(arg)
	if err != nil {
		return Artifact{}, err
	}
	if at.dir != "" {
		return OpenLayout(ctx, at.dir, at.selector)
	}
	if at.file != "" {
		opened, err := export.Open(ctx, at.file)
		if err != nil {
			return Artifact{}, err
		}
		return findRoot(ctx, opened, "")
	}
	client, err := network.Connect(con)
	if err != nil {
		return Artifact{}, err
	}
	return OpenRepository(ctx, client.Repository(at.ref, nil))
}

// OpenLayout opens a layout, or the output folder of a build.
func OpenLayout(ctx context.Context, dir, selector string) (Artifact, error) {
	layout, err := oci.OpenLayout(dir)
	for _, f := range Layouts {
		if errors.Is(err, fs.ErrNotExist) {
			layout, err = oci.OpenLayout(f.Dir(dir))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		if within, _ := filepath.Glob(filepath.Join(FormatBundle.Dir(filepath.Join(dir, "*")), "oci-layout")); len(within) > 0 {
			return Artifact{}, failure.Input.Errorf("%s is not a bundle; did you mean %s?", dir, filepath.Dir(within[0]))
		}
		return Artifact{}, failure.Input.Errorf("%s is not a bundle: it holds neither oci-layout nor oci/oci-layout", dir)
	}
	if err != nil {
		return Artifact{}, err
	}
	return findRoot(ctx, layout, selector)
}

// Receive opens an export that arrives through a pipe.
func Receive(ctx context.Context, name string, pipe io.Reader) (Artifact, error) {
	received, err := export.Receive(name, pipe)
	if err != nil {
		return Artifact{}, err
	}
	return findRoot(ctx, received, "")
}

// anyLayout is one in a folder or in an export.
type anyLayout interface {
	oci.Signable
	Find(ctx context.Context, artifactType, selector string) (oci.Descriptor, error)
}

func findRoot(ctx context.Context, layout anyLayout, selector string) (Artifact, error) {
	root, err := layout.Find(ctx, bundle.ArtifactType, selector)
	// An ordinary image has no artifact type.
	for _, artifactType := range []string{update.ArtifactType, ""} {
		if !errors.Is(err, oci.ErrNoMatch) {
			break
		}
		if other, otherErr := layout.Find(ctx, artifactType, selector); !errors.Is(otherErr, oci.ErrNoMatch) {
			root, err = other, otherErr
		}
	}
	if err != nil {
		return Artifact{}, err
	}
	return openRoot(ctx, layout, root)
}

// OpenRepository opens what a reference names.
func OpenRepository(ctx context.Context, repository *registry.Repository) (Artifact, error) {
	root, err := repository.Resolve(ctx)
	if err != nil {
		return Artifact{}, err
	}
	return openRoot(ctx, repository, root)
}

func openRoot(ctx context.Context, source oci.Signable, root oci.Descriptor) (Artifact, error) {
	// A registry does not say what type of artifact a tag names.
	index, err := oci.ReadJSON[oci.Index](ctx, source, root, oci.MaxManifestSize)
	if err != nil {
		return Artifact{}, err
	}
	if index.ArtifactType == update.ArtifactType {
		opened, err := update.Open(ctx, source, root)
		if err != nil {
			return Artifact{}, err
		}
		return Artifact{Source: source, Root: opened.Root, update: opened}, nil
	}
	if carries := index.Annotations[rolloutspec.AnnotationCarries]; carries != "" {
		return Artifact{Source: source, Root: root, rollout: carries}, nil
	}
	image, err := treeimage.Open(ctx, source, root)
	if !errors.Is(err, treeimage.ErrOther) {
		return Artifact{Source: source, Root: root, image: image}, err
	}
	opened, err := bundle.Open(ctx, source, root)
	if err != nil {
		return Artifact{}, err
	}
	return Artifact{Source: source, Root: opened.Root, opened: opened}, nil
}

// Kind names a sort of artifact, with an article.
type Kind string

// The kinds of artifact.
const (
	KindBundle  Kind = "a bundle"
	KindImage   Kind = "an image from --format image"
	KindUpdate  Kind = "an update for disks"
	KindRollout Kind = "an image from `bundler plans`"
)

// Kind says what the artifact is.
func (a Artifact) Kind() Kind {
	switch {
	case a.update != nil:
		return KindUpdate
	case a.image != nil:
		return KindImage
	case a.rollout != "":
		return KindRollout
	}
	return KindBundle
}

// Bundle fails for an image or an update.
func (a Artifact) Bundle() (*bundle.Bundle, error) {
	if a.update != nil {
		return nil, failure.Input.Errorf("%s is %s, which `bundler-node upgrade` installs; this needs the bundle, which the same build wrote to DIR/oci", a.Root.Digest, a.Kind())
	}
	if a.rollout != "" {
		return nil, failure.Input.Errorf("%s is %s, which only verify, sign, push, export and import take; name the bundle that it was made from", a.Root.Digest, a.Kind())
	}
	if a.opened == nil {
		return nil, failure.Input.Errorf("%s is an image from --format image, which only verify, sign, push, export and import take; use a container tool on it, or build with --format oci,image", a.Root.Digest)
	}
	return a.opened, nil
}

func (a Artifact) verify(ctx context.Context, keys []*sign.PublicKey, progress oci.Progress) (bundle.Verified, error) {
	if a.opened != nil {
		return a.opened.Verify(ctx, keys, progress)
	}
	key, err := oci.VerifySignature(ctx, a.Source, a.Root, keys)
	if err != nil {
		return bundle.Verified{}, err
	}
	totals, err := oci.VerifyContent(ctx, a.Source, a.Root, progress)
	return bundle.Verified{Key: key, Totals: totals}, err
}

// Summary is an artifact in one line.
type Summary struct {
	Title string
	Size  int64
}

// Summarise returns a title and a size.
func (a Artifact) Summarise(ctx context.Context) (Summary, error) {
	if a.opened != nil {
		report, err := Describe(ctx, a.opened)
		if err != nil {
			return Summary{}, err
		}
		return Summary{report.Title(), report.Size}, nil
	}
	if a.update != nil {
		report, err := DescribeUpdate(ctx, a.update)
		if err != nil {
			return Summary{}, err
		}
		return Summary{report.Title(), report.Size}, nil
	}
	s := Summary{Title: "a rollout of " + a.rollout}
	if a.image != nil {
		s.Title = fmt.Sprintf("%s: RKE2 %s, as an image for %s %ss", a.image.Name, a.image.Version, CommaList(a.image.Arches), a.image.Role)
	}
	graph, err := oci.Walk(ctx, a.Source, a.Root)
	for _, blob := range graph.Blobs {
		s.Size += blob.Size
	}
	return s, err
}
