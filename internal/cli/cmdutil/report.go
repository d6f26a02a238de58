package cmdutil

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Report describes a bundle. Its JSON keys are a contract with scripts.
type Report struct {
	Digest     store.Digest     `json:"digest"`
	Name       string           `json:"name"`
	Size       int64            `json:"size"`
	Versions   versionsReport   `json:"versions"`
	Install    rke2.Install     `json:"install"`
	Role       rke2.Role        `json:"role"`
	Platforms  []PlatformReport `json:"platforms"`
	Signatures []oci.Signer     `json:"signatures"`
	// Base is set for a delta.
	Base *export.Base `json:"base,omitempty"`
}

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

// PlatformReport is one architecture of a Report.
type PlatformReport struct {
	Arch     rke2.Arch        `json:"arch"`
	Digest   store.Digest     `json:"digest"`
	Size     int64            `json:"size"`
	Paths    int              `json:"paths"`
	Images   []bundle.Image   `json:"images"`
	Packages []bundle.Package `json:"packages,omitempty"`
}

// Describe reads no payload, and does not check who signed.
func Describe(ctx context.Context, b *bundle.Bundle) (*Report, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	first := platforms[0]
	r := &Report{
		Digest: b.Root.Digest, Name: first.Name, Install: first.RKE2.Install, Role: first.RKE2.Role,
		Versions: versionsOf(first.Config), Base: baseOf(b.Source),
	}
	counted := map[store.Digest]bool{}
	for _, p := range platforms {
		part := PlatformReport{Arch: p.Arch, Digest: p.Manifest.Digest, Size: p.Size(), Paths: len(p.Entries), Images: p.Images}
		if p.RPM != nil {
			part.Packages = p.RPM.Packages
		}
		r.Platforms = append(r.Platforms, part)
		for _, layer := range p.Layers {
			if !counted[layer.Digest] {
				counted[layer.Digest] = true
				r.Size += layer.Size
			}
		}
	}
	r.Signatures, err = oci.Signers(ctx, b.Source, b.Root)
	return r, err
}

// Title describes the bundle in one line.
func (r *Report) Title() string {
	var arches []rke2.Arch
	for _, p := range r.Platforms {
		arches = append(arches, p.Arch)
	}
	return fmt.Sprintf("%s: RKE2 %s (%s) for %s", r.Name, r.Versions.RKE2, r.Install, CommaList(arches))
}

// ClaimedKeys lists the keys that signatures say they are by.
func ClaimedKeys(signatures []oci.Signer) string {
	var keys []string
	for _, signature := range signatures {
		if signature.KeyID == "" {
			keys = append(keys, "an unnamed key")
		} else {
			keys = append(keys, "key "+signature.KeyID)
		}
	}
	return CommaList(keys)
}
