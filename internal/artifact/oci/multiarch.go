package oci

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// MultiArch is the index of an artifact, such as a bundle, in which every manifest is for one architecture.
type MultiArch struct {
	Root Descriptor

	noun      string
	manifests []Descriptor
}

// OpenMultiArch reads the index at root, which must have artifactType. Messages call the artifact noun.
func OpenMultiArch(ctx context.Context, src Source, root Descriptor, artifactType, noun string) (MultiArch, error) {
	index, err := ReadJSON[Index](ctx, src, root, MaxManifestSize)
	if err != nil {
		return MultiArch{}, err
	}
	if index.ArtifactType != artifactType {
		return MultiArch{}, failure.Input.Errorf("%s is no %s that this bundler reads: its artifact type is %.100q, not %s", root.Digest, noun, index.ArtifactType, artifactType)
	}
	if len(index.Manifests) == 0 || slices.ContainsFunc(index.Manifests, func(d Descriptor) bool { return d.Platform == nil }) {
		return MultiArch{}, failure.Verification.Errorf("the %s %s does not say which architectures it is for", noun, root.Digest)
	}
	root.ArtifactType = artifactType
	return MultiArch{Root: root, noun: noun, manifests: index.Manifests}, nil
}

// Arches lists the artifact's architectures, each once, in the order of the index.
func (m MultiArch) Arches() (arches []rke2.Arch) {
	for _, d := range m.manifests {
		if arch := rke2.Arch(d.Platform.Architecture); !slices.Contains(arches, arch) {
			arches = append(arches, arch)
		}
	}
	return arches
}

// Manifests returns the manifests for arch, and fails if there is none.
func (m MultiArch) Manifests(arch rke2.Arch) ([]Descriptor, error) {
	found := slices.DeleteFunc(slices.Clone(m.manifests), func(d Descriptor) bool { return d.Platform.Architecture != string(arch) })
	if len(found) == 0 {
		return nil, failure.Input.Errorf("the %s is for %s, not %s; add %[3]s to the profile's arch and build again", m.noun, words.Either(m.Arches()), arch)
	}
	return found, nil
}

// ReadEachArch calls read for each of m's architectures, and collects the results.
func ReadEachArch[T any](ctx context.Context, m MultiArch, read func(context.Context, rke2.Arch) (T, error)) ([]T, error) {
	var results []T
	for _, arch := range m.Arches() {
		result, err := read(ctx, arch)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}
