package artifact

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// UpdateReport describes an update. Its JSON keys are a contract with scripts.
type UpdateReport struct {
	// Kind is always "update". A bundle's report has no such key, which lets a script tell the two apart.
	Kind      string       `json:"kind"`
	Digest    store.Digest `json:"digest"`
	Name      string       `json:"name"`
	Size      int64        `json:"size"`
	Bundle    store.Digest `json:"bundle"`
	OSVersion int64        `json:"osVersion"`
	// Keys are the IDs of the keys that a node will trust for later updates, once it runs this one.
	Keys       []string            `json:"keys"`
	SecureBoot *update.Certificate `json:"secureBoot,omitempty"`
	// TPMPolicyKey is the ID of the policy key, if the update is for encrypted nodes.
	TPMPolicyKey string `json:"tpmPolicyKey,omitempty"`

	Versions     versionsReport          `json:"versions"`
	Platforms    []UpdatePlatform        `json:"platforms"`
	Signatures   []oci.Signer            `json:"signatures"`
	Attestations []oci.StoredAttestation `json:"attestations"`
	// Base is set for a delta.
	Base *export.Base `json:"base,omitempty"`

	arches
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
func (a Artifact) DescribeUpdate(ctx context.Context) (UpdateReport, error) {
	u, err := a.Update()
	if err != nil {
		return UpdateReport{}, err
	}
	platforms, err := u.Platforms(ctx)
	if err != nil {
		return UpdateReport{}, err
	}
	first := platforms[0]
	r := UpdateReport{
		Kind: KindUpdate.Noun(), Digest: u.Root.Digest, Name: first.Name, Bundle: first.Bundle, OSVersion: first.OSVersion,
		Keys: first.Keys, SecureBoot: first.SecureBoot, Versions: versionsOf(first.Settings), Base: a.Base(), arches: u.Arches(),
		TPMPolicyKey: first.PolicyKeyID(),
	}
	var all []oci.Descriptor
	for _, p := range platforms {
		chunks := p.Chunks()
		r.Platforms = append(r.Platforms, UpdatePlatform{p.Arch, p.Kernel, p.Root.Hash, p.Root.TreeOffset(), p.Image, len(chunks)})
		all = append(all, chunks...)
	}
	r.Size = distinctSize(all)
	if r.Signatures, err = oci.Signers(ctx, a.Source, a.Root); err != nil {
		return r, err
	}
	r.Attestations, err = oci.FindAttestations(ctx, a.Source, a.Root)
	return r, err
}

// Title describes the update in one line.
func (r UpdateReport) Title() string {
	return fmt.Sprintf("%s: RKE2 %s, as an update for %s disks", r.Name, r.Versions.RKE2, words.List(r.arches))
}
