package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/internal/registry"
	"github.com/bundler/bundler/internal/treeimage"
	"github.com/bundler/bundler/pkg/sign"
)

// artifact is what a build wrote, in either format.
type artifact struct {
	source oci.Signable
	root   oci.Descriptor
	// One of these is set.
	opened *bundle.Bundle
	image  *treeimage.Image
}

// openBundle opens a BUNDLE argument that cannot be an image.
func openBundle(ctx context.Context, con *console, network *networkFlags, arg string) (*bundle.Bundle, error) {
	a, err := openArtifact(ctx, con, network, arg)
	if err != nil {
		return nil, err
	}
	return a.bundle()
}

// openArtifact opens a BUNDLE argument for reading. For a folder it sets up no network at all.
func openArtifact(ctx context.Context, con *console, network *networkFlags, arg string) (artifact, error) {
	at, err := locate(arg)
	if err != nil {
		return artifact{}, err
	}
	if at.dir != "" {
		return openLayout(ctx, at.dir, at.selector)
	}
	client, err := network.connect(con)
	if err != nil {
		return artifact{}, err
	}
	return openRepository(ctx, client.Repository(at.ref, nil))
}

func openLayout(ctx context.Context, dir, selector string) (artifact, error) {
	layout, err := oci.OpenLayout(dir)
	for _, f := range formats {
		if errors.Is(err, fs.ErrNotExist) {
			layout, err = oci.OpenLayout(f.dir(dir))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		if within, _ := filepath.Glob(filepath.Join(formatBundle.dir(filepath.Join(dir, "*")), "oci-layout")); len(within) > 0 {
			return artifact{}, failure.Input.Errorf("%s is not a bundle; did you mean %s?", dir, filepath.Dir(within[0]))
		}
		return artifact{}, failure.Input.Errorf("%s is not a bundle: it holds neither oci-layout nor oci/oci-layout", dir)
	}
	if err != nil {
		return artifact{}, err
	}
	root, err := layout.Find(ctx, bundle.ArtifactType, selector)
	if errors.Is(err, oci.ErrNoMatch) {
		// An ordinary image has no artifact type.
		if image, imageErr := layout.Find(ctx, "", selector); !errors.Is(imageErr, oci.ErrNoMatch) {
			root, err = image, imageErr
		}
	}
	if err != nil {
		return artifact{}, err
	}
	return openRoot(ctx, layout, root)
}

func openRepository(ctx context.Context, repository *registry.Repository) (artifact, error) {
	root, err := repository.Resolve(ctx)
	if err != nil {
		return artifact{}, err
	}
	return openRoot(ctx, repository, root)
}

func openRoot(ctx context.Context, source oci.Signable, root oci.Descriptor) (artifact, error) {
	image, err := treeimage.Open(ctx, source, root)
	if !errors.Is(err, treeimage.ErrOther) {
		return artifact{source: source, root: root, image: image}, err
	}
	opened, err := bundle.Open(ctx, source, root)
	if err != nil {
		return artifact{}, err
	}
	return artifact{source: source, root: opened.Root, opened: opened}, nil
}

func (a artifact) bundle() (*bundle.Bundle, error) {
	if a.opened == nil {
		return nil, failure.Input.Errorf("%s is an image from --format image, which only verify, sign and push take; use a container tool on it, or build with --format oci,image", a.root.Digest)
	}
	return a.opened, nil
}

func (a artifact) verify(ctx context.Context, keys []*sign.PublicKey, progress oci.Progress) (bundle.Verified, error) {
	if a.opened != nil {
		return a.opened.Verify(ctx, keys, progress)
	}
	key, err := oci.VerifySignature(ctx, a.source, a.root, keys)
	if err != nil {
		return bundle.Verified{}, err
	}
	totals, err := oci.VerifyContent(ctx, a.source, a.root, progress)
	return bundle.Verified{Key: key, Totals: totals}, err
}

type summary struct {
	title string
	size  int64
}

func (a artifact) summarise(ctx context.Context) (summary, error) {
	if a.opened != nil {
		report, err := describe(ctx, a.opened)
		if err != nil {
			return summary{}, err
		}
		return summary{report.title(), report.Size}, nil
	}
	s := summary{title: fmt.Sprintf("%s: RKE2 %s, as an image for %s %ss", a.image.Name, a.image.Version, commaList(a.image.Arches), a.image.Role)}
	graph, err := oci.Walk(ctx, a.source, a.root)
	for _, blob := range graph.Blobs {
		s.size += blob.Size
	}
	return s, err
}
