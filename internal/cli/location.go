package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/internal/registry"
)

// layoutDir is where build puts the layout, within its output folder.
const layoutDir = "oci"

const bundleHelp = `BUNDLE is a folder (an OCI layout, or one that holds oci/), FOLDER:TAG or
FOLDER@DIGEST, or a reference that starts with a registry's host.`

// location is what a BUNDLE argument names: dir and selector, or else ref.
type location struct {
	dir, selector string
	ref           registry.Reference
}

// locate never takes a mistyped path for a name on Docker Hub, as container tools would.
func locate(arg string) (location, error) {
	info, err := os.Stat(arg)
	switch {
	case err == nil && info.IsDir():
		return location{dir: arg}, nil
	case err == nil:
		return location{}, failure.Input.Errorf("%s is a file, and a bundle is a folder, such as dist/NAME/oci from `bundler build`", arg)
	case errors.Is(err, fs.ErrPermission):
		return location{}, failure.Input.Mark(err)
	}
	if dir, selector := cutSelector(arg); selector != "" && isDir(dir) {
		return location{dir: dir, selector: selector}, nil
	}
	if first, _, _ := strings.Cut(arg, "/"); namesHost(arg) && !isDir(first) {
		ref, err := registry.Parse(arg)
		return location{ref: ref}, err
	}
	return location{}, failure.Input.Errorf("no such bundle: %s; give a folder that exists, or a reference with its host, such as registry.example.com/edge:v1", arg)
}

// cutSelector splits path:tag, path@digest and path:tag@digest, in which the digest wins.
func cutSelector(arg string) (dir, selector string) {
	folder, name := filepath.Split(arg)
	name, digest, pinned := strings.Cut(name, "@sha256:")
	if colon := strings.LastIndex(name, ":"); colon >= 0 {
		name, selector = name[:colon], name[colon+1:]
	}
	if pinned {
		selector = "sha256:" + digest
	}
	return folder + name, selector
}

func namesHost(arg string) bool {
	first, _, ok := strings.Cut(arg, "/")
	return ok && !strings.HasPrefix(first, ".") && (strings.ContainsAny(first, ".:") || first == "localhost")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// parseRef reads a REF argument. The host is never implied, so that nothing is published to Docker Hub by accident.
func parseRef(arg string) (registry.Reference, error) {
	ref, err := registry.Parse(arg)
	if err == nil && !namesHost(strings.TrimPrefix(arg, "oci://")) {
		err = failure.Input.Errorf("%q names no registry; start with its host, as in registry.example.com/edge:v1", arg)
	}
	return ref, err
}

// openBundle opens a BUNDLE argument for reading. For a folder it sets up no network at all.
func openBundle(ctx context.Context, con *console, network *networkFlags, arg string) (*bundle.Bundle, error) {
	at, err := locate(arg)
	if err != nil {
		return nil, err
	}
	if at.dir != "" {
		return openLayout(ctx, at.dir, at.selector)
	}
	client, err := network.connect(con)
	if err != nil {
		return nil, err
	}
	return openRepository(ctx, client.Repository(at.ref, nil))
}

func openLayout(ctx context.Context, dir, selector string) (*bundle.Bundle, error) {
	layout, err := oci.OpenLayout(dir)
	if errors.Is(err, fs.ErrNotExist) {
		layout, err = oci.OpenLayout(filepath.Join(dir, layoutDir))
	}
	if errors.Is(err, fs.ErrNotExist) {
		if within, _ := filepath.Glob(filepath.Join(dir, "*", layoutDir, "oci-layout")); len(within) > 0 {
			return nil, failure.Input.Errorf("%s is not a bundle; did you mean %s?", dir, filepath.Dir(within[0]))
		}
		return nil, failure.Input.Errorf("%s is not a bundle: it holds neither oci-layout nor oci/oci-layout", dir)
	}
	if err != nil {
		return nil, err
	}
	root, err := layout.Find(ctx, bundle.ArtifactType, selector)
	if err != nil {
		return nil, err
	}
	return bundle.Open(ctx, layout, root)
}

func openRepository(ctx context.Context, repository *registry.Repository) (*bundle.Bundle, error) {
	root, err := repository.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	return bundle.Open(ctx, repository, root)
}
