package cmdutil

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// OpenUpdate is OpenArtifact, except that of a build's output folder it takes the update, if there is one.
func OpenUpdate(ctx context.Context, con *Console, network *NetworkFlags, arg string) (Artifact, error) {
	if at, err := locate(arg); err == nil && at.dir != "" && HoldsUpdate(at.dir) {
		return OpenLayout(ctx, FormatUpdate.Dir(at.dir), at.selector)
	}
	return OpenArtifact(ctx, con, network, arg)
}

// HoldsUpdate reports whether dir is the output folder of a build that made a disk.
func HoldsUpdate(dir string) bool { return !isLayout(dir) && isLayout(FormatUpdate.Dir(dir)) }

func isLayout(dir string) bool { return IsFile(filepath.Join(dir, oci.MarkerFile)) }

// IsUpdate reports whether Update would succeed.
func (a Artifact) IsUpdate() bool { return a.update != nil }

// Update fails for a bundle or an image.
func (a Artifact) Update() (*update.Update, error) {
	if a.update == nil {
		return nil, failure.Input.Errorf("%s is %s, not an update for disks; a build with a disk format, such as --format raw, writes one to DIR/update", a.Root.Digest, a.Kind())
	}
	return a.update, nil
}

// UpdateReport describes an update. Its JSON keys are a contract with scripts.
type UpdateReport struct {
	// Kind tells it from a Report, which has none.
	Kind      string       `json:"kind"`
	Digest    store.Digest `json:"digest"`
	Name      string       `json:"name"`
	Size      int64        `json:"size"`
	Bundle    store.Digest `json:"bundle"`
	OSVersion int64        `json:"osVersion"`
	// Keys are those whose updates a node takes once it runs this one.
	Keys       []string            `json:"keys"`
	SecureBoot *update.Certificate `json:"secureBoot,omitempty"`

	Versions   versionsReport   `json:"versions"`
	Platforms  []UpdatePlatform `json:"platforms"`
	Signatures []oci.Signer     `json:"signatures"`
	// Base is set for a delta.
	Base *export.Base `json:"base,omitempty"`
}

// UpdatePlatform is one architecture of an UpdateReport.
type UpdatePlatform struct {
	Arch     rke2.Arch    `json:"arch"`
	Kernel   string       `json:"kernel"`
	RootHash store.Digest `json:"rootHash"`
	RootSize int64        `json:"rootSize"`
	Image    store.Blob   `json:"image"`
	Chunks   int          `json:"chunks"`
}

// DescribeUpdate reads no chunk, and does not check who signed.
func DescribeUpdate(ctx context.Context, u *update.Update) (*UpdateReport, error) {
	platforms, err := u.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	first := platforms[0]
	r := &UpdateReport{
		Kind: FormatUpdate.Noun(), Digest: u.Root.Digest, Name: first.Name, Bundle: first.Bundle, OSVersion: first.OSVersion,
		Keys: first.Keys, SecureBoot: first.SecureBoot, Versions: versionsOf(first.Settings), Base: baseOf(u.Source),
	}
	counted := map[store.Digest]bool{}
	for _, p := range platforms {
		chunks := p.Chunks()
		r.Platforms = append(r.Platforms, UpdatePlatform{p.Arch, p.Kernel, p.Root.Hash, p.Root.TreeOffset(), p.Image, len(chunks)})
		for _, chunk := range chunks {
			if !counted[chunk.Digest] {
				counted[chunk.Digest] = true
				r.Size += chunk.Size
			}
		}
	}
	r.Signatures, err = oci.Signers(ctx, u.Source, u.Root)
	return r, err
}

// Title describes the update in one line.
func (r *UpdateReport) Title() string {
	var arches []rke2.Arch
	for _, p := range r.Platforms {
		arches = append(arches, p.Arch)
	}
	return fmt.Sprintf("%s: RKE2 %s, as an update for %s disks", r.Name, r.Versions.RKE2, CommaList(arches))
}
