package artifact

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
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/treeimage"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

// Connect returns a registry client. It is called only for an artifact that is in a registry, so that a wrong
// network setting cannot stop anyone from reading a directory or a file.
type Connect func() (*registry.Client, error)

// Open opens the artifact at a location, which is a directory, an export or a registry reference.
// A build's output directory stands for its bundle.
func Open(ctx context.Context, arg string, connect Connect) (Artifact, error) {
	at, err := locate(arg)
	switch {
	case err != nil:
		return Artifact{}, err
	case at.dir != "":
		return OpenLayout(ctx, at.dir, at.selector)
	case at.file != "" && site.Is(at.file):
		return Artifact{}, refuseSite(at.file)
	case at.file != "":
		opened, err := export.Open(ctx, at.file)
		if err != nil {
			return Artifact{}, err
		}
		a, err := findRoot(ctx, opened, "")
		if err != nil {
			return Artifact{}, errors.Join(err, opened.Close())
		}
		return a, nil
	}
	client, err := connect()
	if err != nil {
		return Artifact{}, err
	}
	return OpenRepository(ctx, client.Repository(at.ref, nil))
}

// OpenUpdate is like Open, except that a build's output directory stands for its update, if it has one.
func OpenUpdate(ctx context.Context, arg string, connect Connect) (Artifact, error) {
	if at, err := locate(arg); err == nil && at.dir != "" && HoldsUpdate(at.dir) {
		return OpenLayout(ctx, KindUpdate.Dir(at.dir), at.selector)
	}
	return Open(ctx, arg, connect)
}

// OpenLike opens another version of a: with OpenUpdate if a is an update, and otherwise with Open.
func (a Artifact) OpenLike(ctx context.Context, arg string, connect Connect) (Artifact, error) {
	if a.Kind == KindUpdate {
		return OpenUpdate(ctx, arg, connect)
	}
	return Open(ctx, arg, connect)
}

// JoinBases lets a delta read what it leaves out from the artifacts at bases, which the caller closes when it is done.
// A whole artifact needs no base, so then none is opened.
func (a Artifact) JoinBases(ctx context.Context, bases []string, connect Connect) (opened []Artifact, _ error) {
	if a.Base() == nil {
		return nil, nil
	}
	for _, arg := range bases {
		base, err := a.OpenLike(ctx, arg, connect)
		if err == nil {
			opened = append(opened, base)
			err = a.Source.(*export.Export).Join(ctx, base.Source, base.Root)
		}
		if err != nil {
			return opened, fmt.Errorf("--base: %w", err)
		}
		if a.update != nil && base.update != nil {
			a.update.AddBase(base.update)
		}
	}
	return opened, nil
}

// OpenLayout opens an OCI layout, or the output directory of a build. selector is a tag, a digest or "".
func OpenLayout(ctx context.Context, dir, selector string) (Artifact, error) {
	layout, err := oci.OpenLayout(dir)
	for _, kind := range Built {
		if errors.Is(err, fs.ErrNotExist) {
			layout, err = oci.OpenLayout(kind.Dir(dir))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		if within, _ := filepath.Glob(filepath.Join(KindBundle.Dir(filepath.Join(dir, "*")), oci.MarkerFile)); len(within) > 0 {
			return Artifact{}, failure.Input.Errorf("%s is not a bundle; did you mean %s?", dir, filepath.Dir(within[0]))
		}
		if sites, _ := site.InDir(dir); len(sites) > 0 {
			return Artifact{}, failure.Input.Errorf("%s holds site files, and is not a bundle; name a bundle, or a file such as %s where the command takes one", dir, sites[0])
		}
		return Artifact{}, failure.Input.Errorf("%s is not a bundle: it holds neither oci-layout nor oci/oci-layout", dir)
	}
	if err != nil {
		return Artifact{}, err
	}
	return findRoot(ctx, layout, selector)
}

// Receive opens an export that arrives through a pipe. name is for messages.
func Receive(ctx context.Context, name string, pipe io.Reader) (Artifact, error) {
	received, err := export.Receive(name, pipe)
	if err != nil {
		return Artifact{}, err
	}
	return findRoot(ctx, received, "")
}

// OpenRepository opens the artifact that a repository's reference names.
func OpenRepository(ctx context.Context, repository *registry.Repository) (Artifact, error) {
	root, err := repository.Resolve(ctx)
	if err != nil {
		return Artifact{}, err
	}
	return openRoot(ctx, repository, root)
}

// anyLayout is an OCI layout in a directory or in an export.
type anyLayout interface {
	oci.Signable
	Find(ctx context.Context, artifactType, selector string) (oci.Descriptor, error)
}

// findRoot looks for a bundle, then for an update, and then for an ordinary image, which has no artifact type.
func findRoot(ctx context.Context, layout anyLayout, selector string) (Artifact, error) {
	root, err := layout.Find(ctx, bundle.ArtifactType, selector)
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

// openRoot tells the kind from the index itself, since a registry does not say what type of artifact a tag names.
func openRoot(ctx context.Context, source oci.Signable, root oci.Descriptor) (Artifact, error) {
	index, err := oci.ReadJSON[oci.Index](ctx, source, root, oci.MaxManifestSize)
	if err != nil {
		return Artifact{}, err
	}
	if index.ArtifactType == update.ArtifactType {
		opened, err := update.Open(ctx, source, root)
		if err != nil {
			return Artifact{}, err
		}
		return Artifact{Kind: KindUpdate, Source: source, Root: opened.Root, update: opened}, nil
	}
	if carries := index.Annotations[rolloutspec.AnnotationCarries]; carries != "" {
		return Artifact{Kind: KindRollout, Source: source, Root: root, title: "a rollout of " + carries}, nil
	}
	switch image, err := treeimage.Open(ctx, source, root); {
	case err == nil:
		title := fmt.Sprintf("%s: RKE2 %s, as an image for %s %ss", image.Name, image.Version, words.List(image.Arches), image.Role)
		return Artifact{Kind: KindImage, Source: source, Root: root, title: title}, nil
	case !errors.Is(err, treeimage.ErrOther):
		return Artifact{}, err
	}
	opened, err := bundle.Open(ctx, source, root)
	if err != nil {
		return Artifact{}, err
	}
	return Artifact{Kind: KindBundle, Source: source, Root: opened.Root, bundle: opened}, nil
}
