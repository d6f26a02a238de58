// Package osbase turns a distribution's root filesystem into a tree that a disk can boot from.
package osbase

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Source is the content of a base. Either Tar or Layers is set.
type Source struct {
	Name string // for messages
	// Tar holds a root filesystem or a saved container image. Open takes ownership of it.
	Tar *Tar
	// Layers are a container image's, lowest first. Each is read to its end, where its digest may fail to verify.
	Layers []fstree.Opener
}

// Base is an operating system for one architecture.
type Base struct {
	Root *fstree.Node
	// KernelArgs are the kernel arguments that the base needs. Prepare sets them.
	KernelArgs []string
	// Volumes are the mount points that Prepare kept in /etc/fstab. DroppedVolumes are those that it commented out and
	// that the disk does not provide itself.
	Volumes, DroppedVolumes []string

	name     string
	arch     rke2.Arch
	tar      *Tar
	budget   budget
	packaged map[*fstree.Node]bool // the files that UnpackRPM has added
}

// Open flattens src into one tree, whose files can be read until the Base or the spool is closed.
func Open(ctx context.Context, src Source, arch rke2.Arch, spool *fstree.Spool) (*Base, error) {
	b := &Base{Root: fstree.Dir(0o755), name: src.Name, arch: arch, tar: src.Tar}
	if err := b.fill(ctx, src.Layers, spool); err != nil {
		_ = b.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("the base %s: %w", src.Name, err)
	}
	return b, nil
}

// Close releases the file that a plain tar is read from.
func (b *Base) Close() error {
	if b.tar == nil {
		return nil
	}
	return b.tar.Close()
}

func (b *Base) fill(ctx context.Context, layers []fstree.Opener, spool *fstree.Spool) error {
	if b.tar != nil {
		members, err := b.budget.readFile(ctx, io.NewSectionReader(b.tar, 0, b.tar.size), spool)
		if err != nil {
			return err
		}
		if err := place(b.Root, members); err != nil {
			return err
		}
		if layers, err = b.savedLayers(); err != nil || layers == nil {
			return err
		}
		b.Root, b.budget = fstree.Dir(0o755), budget{}
	}
	for i, open := range layers {
		if err := b.addLayer(ctx, open, spool); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func (b *Base) addLayer(ctx context.Context, open fstree.Opener, spool *fstree.Spool) error {
	layer, err := open()
	if err != nil {
		return err
	}
	defer layer.Close()
	members, err := b.budget.readStream(ctx, layer, spool)
	if err != nil {
		return err
	}
	return place(b.Root, applyWhiteouts(b.Root, members))
}

// savedLayers returns the layers if the tar is an OCI archive or comes from docker save, and otherwise nil.
func (b *Base) savedLayers() ([]fstree.Opener, error) {
	var names []string
	switch {
	case b.Root.Stat("usr") != nil:
	case b.Root.Stat("oci-layout").IsFile():
		_, layers, err := image.InLayout(b.Root.ReadFile, b.arch)
		if err != nil {
			return nil, err
		}
		for _, layer := range layers {
			names = append(names, "blobs/sha256/"+layer.Digest.Hex())
		}
	case b.Root.Stat("manifest.json").IsFile():
		data, err := b.Root.ReadFile("manifest.json")
		if err != nil {
			return nil, err
		}
		var images []archive.Image
		if json.Unmarshal(data, &images) != nil || len(images) != 1 {
			return nil, failure.Input.Errorf("its manifest.json does not list exactly one image; save a single image")
		}
		names = images[0].Layers
	}
	var layers []fstree.Opener
	for _, name := range names {
		layer := b.Root.Stat(name)
		if !layer.IsFile() {
			return nil, failure.Input.Errorf("it lacks the layer %.200q; save the image again", name)
		}
		layers = append(layers, layer.Open)
	}
	return layers, nil
}
