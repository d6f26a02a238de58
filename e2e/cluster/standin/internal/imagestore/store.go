// Package imagestore does with agent/images what RKE2 does, through the same
// libraries: it finds the runtime image there, and imports and pins every image.
package imagestore

import (
	"context"
	"errors"
	"fmt"
	"maps"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/rancher/wharfie/pkg/tarfile"
)

const (
	// criPin keeps the kubelet from collecting an image.
	criPin = "io.cri-containerd.pinned"
	// ownPin marks the pins that RKE2 made, and will clear at its next start.
	ownPin = "io.cattle.rke2.pinned"
	pinned = "pinned"
)

// Store is containerd's namespace k8s.io.
type Store struct {
	client *containerd.Client
}

// Open connects to containerd.
func Open(ctx context.Context, socket string) (Store, error) {
	client, err := containerd.New(socket, containerd.WithDefaultNamespace("k8s.io"))
	if err != nil {
		return Store{}, err
	}
	if _, err := client.Version(ctx); err != nil {
		return Store{}, errors.Join(err, client.Close())
	}
	return Store{client}, nil
}

func (s Store) labelled(ctx context.Context, label string) ([]images.Image, error) {
	return s.client.ImageService().List(ctx, fmt.Sprintf("labels.%q==%s", label, pinned))
}

// clearPins unpins the images that RKE2 pinned. A pin that someone else made stays.
func (s Store) clearPins(ctx context.Context) error {
	list, err := s.labelled(ctx, ownPin)
	errs := []error{err}
	for _, image := range list {
		delete(image.Labels, ownPin)
		delete(image.Labels, criPin)
		_, err := s.client.ImageService().Update(ctx, image, "labels")
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s Store) pin(ctx context.Context, name string) (images.Image, error) {
	image := images.Image{Name: name, Labels: map[string]string{ownPin: pinned, criPin: pinned}}
	return s.client.ImageService().Update(ctx, image, "labels."+ownPin, "labels."+criPin)
}

// load imports and pins an archive's images, and returns their names.
func (s Store) load(ctx context.Context, path string, addDigestNames bool) ([]string, error) {
	open, err := tarfile.GetOpener(path)
	if err != nil {
		return nil, err
	}
	archive, err := open()
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	imported, err := s.client.Import(ctx, archive, containerd.WithAllPlatforms(true), containerd.WithSkipMissing())
	names, errs := []string{}, []error{err}
	for _, image := range imported {
		names = append(names, image.Name)
		image, err := s.pin(ctx, image.Name)
		if err == nil {
			err = s.retag(ctx, image, addDigestNames)
		}
		errs = append(errs, err)
	}
	return names, errors.Join(errs...)
}

// retag fails for a name with no tag, as RKE2's does even when it has no name to add.
func (s Store) retag(ctx context.Context, image images.Image, addDigestName bool) error {
	name, err := reference.ParseNormalizedNamed(image.Name)
	if err != nil {
		return err
	}
	if _, tagged := name.(reference.NamedTagged); !tagged {
		return fmt.Errorf("the image %s has no tag", image.Name)
	}
	if !addDigestName {
		return nil
	}
	byDigest := images.Image{Name: name.Name() + "@" + image.Target.Digest.String(), Target: image.Target, Labels: maps.Clone(image.Labels)}
	if _, err = s.client.ImageService().Create(ctx, byDigest); errdefs.IsAlreadyExists(err) {
		_, err = s.client.ImageService().Update(ctx, byDigest)
	}
	return err
}
