package artifact

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

// BundleReport describes a bundle. Its JSON keys are a contract with scripts.
type BundleReport struct {
	Digest       store.Digest            `json:"digest"`
	Name         string                  `json:"name"`
	Size         int64                   `json:"size"`
	Versions     versionsReport          `json:"versions"`
	Install      rke2.Install            `json:"install"`
	Role         rke2.Role               `json:"role"`
	Platforms    []PlatformReport        `json:"platforms"`
	Signatures   []oci.Signer            `json:"signatures"`
	Attestations []oci.StoredAttestation `json:"attestations"`
	// NeedsSite means that a node takes the bundle only with a site file.
	NeedsSite bool                `json:"needsSite,omitempty"`
	Secrets   []secretspec.Secret `json:"secrets,omitempty"`
	// Base is set for a delta.
	Base *export.Base `json:"base,omitempty"`

	arches
}

type arches []rke2.Arch

// Arches lists the architectures that the artifact is for.
func (a arches) Arches() []rke2.Arch { return a }

type versionsReport struct {
	RKE2       string `json:"rke2"`
	CNIPlugins string `json:"cniPlugins,omitempty"`
}

func versionsOf(c bundle.Config) versionsReport {
	versions := versionsReport{RKE2: c.RKE2.Version.String()}
	if c.CNI != nil {
		versions.CNIPlugins = c.CNI.Version
	}
	return versions
}

// PlatformReport is one architecture of a BundleReport.
type PlatformReport struct {
	Arch     rke2.Arch        `json:"arch"`
	Digest   store.Digest     `json:"digest"`
	Size     int64            `json:"size"`
	Paths    int              `json:"paths"`
	Images   []bundle.Image   `json:"images"`
	Packages []bundle.Package `json:"packages,omitempty"`
}

// DescribeBundle reads no payload, and does not check who signed.
func (a Artifact) DescribeBundle(ctx context.Context) (BundleReport, error) {
	b, err := a.Bundle()
	if err != nil {
		return BundleReport{}, err
	}
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return BundleReport{}, err
	}
	first := platforms[0]
	r := BundleReport{
		Digest: b.Root.Digest, Name: first.Name, Install: first.RKE2.Install, Role: first.RKE2.Role,
		Versions: versionsOf(first.Config), Base: a.Base(), arches: b.Arches(), NeedsSite: first.Sites != nil, Secrets: first.Secrets,
	}
	var layers []oci.Descriptor
	for _, p := range platforms {
		part := PlatformReport{Arch: p.Arch, Digest: p.Manifest.Digest, Size: p.Size(), Paths: len(p.Entries), Images: p.Images}
		if p.RPM != nil {
			part.Packages = p.RPM.Bundled()
		}
		r.Platforms, layers = append(r.Platforms, part), append(layers, p.Layers...)
	}
	r.Size = distinctSize(layers)
	if r.Signatures, err = oci.Signers(ctx, a.Source, a.Root); err != nil {
		return r, err
	}
	r.Attestations, err = oci.FindAttestations(ctx, a.Source, a.Root)
	return r, err
}

// Title describes the bundle in one line.
func (r BundleReport) Title() string {
	return fmt.Sprintf("%s: RKE2 %s (%s) for %s", r.Name, r.Versions.RKE2, r.Install, words.List(r.arches))
}
