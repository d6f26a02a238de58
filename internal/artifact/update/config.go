// Package update writes and reads the OCI artifact that takes a disk to its next version:
// a root filesystem and its kernel image, in chunks that a node may already have.
package update

import (
	"fmt"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Media types of an update and its parts.
const (
	ArtifactType   = "application/vnd.bundler.update.v1"
	configType     = "application/vnd.bundler.update.config.v1+json"
	rootChunkType  = "application/vnd.bundler.root.v1"
	imageChunkType = "application/vnd.bundler.uki.v1"
)

const (
	// An update has version only if a program that reads plainVersion would misjudge it.
	plainVersion, version = 1, 2

	maxConfigSize = 32 << 20
	// maxImageSize bounds what ReadImage holds in memory.
	maxImageSize = 512 << 20
	// maxChunks keeps the manifests of two architectures within what oci.Walk reads.
	maxChunks = 200_000
	// chunksPerManifest is below registries' limits on the layers of one manifest.
	chunksPerManifest = 1000
)

// Config is what a node needs to accept or refuse an update before it writes anything. The previous version's program
// reads it, so unknown fields are ignored. A change that an older node must not miss needs a new Version.
type Config struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Arch    rke2.Arch `json:"arch"`
	// Bundle is the digest of the bundle that is baked into the root.
	Bundle store.Digest `json:"bundle"`
	// Settings is that bundle's config, without RPM and Entries. It has Images only if it has Sites.
	Settings bundle.Config `json:"settings"`
	// Charts has the name and version of each add-on's chart, with a space between them.
	Charts map[string]string `json:"charts,omitempty"`
	// DropIns is nil only in an update from a bundler that did not record them yet.
	DropIns []DropIn `json:"dropIns"`
	// Templates are the files that each node fills in, so that it can try them before it writes the root.
	Templates []DropIn      `json:"templates,omitempty"`
	OSVersion int64         `json:"osVersion"`
	Kernel    string        `json:"kernel"`
	Root      bootspec.Root `json:"root"`
	// Image is the unified kernel image, as it goes on the ESP.
	Image store.Blob `json:"image"`
	// Keys are the IDs of the keys that this root trusts to sign updates.
	Keys []string `json:"keys,omitempty"`
	// SecureBoot is the certificate that signed the kernel image, or nil if it is unsigned.
	SecureBoot *Certificate `json:"secureBoot,omitempty"`
	// Volumes and Encryption are those of the root's bootspec.Mounts.
	Volumes    []bootspec.Volume    `json:"volumes,omitempty"`
	Encryption *bootspec.Encryption `json:"encryption,omitempty"`
	// NeedsPassword says that the root lets nobody in to a node that has no console password.
	NeedsPassword bool `json:"needsPassword,omitempty"`
	// Patches is nil unless this root's bundler-node is known to follow patches.
	Patches *Patches `json:"patches,omitempty"`
}

// Patches says which patches a root's program can follow, and so what the patch to the next update may ask of it.
type Patches struct {
	Version int `json:"version"`
	// Encoders has the fingerprint of each encoder that the program is known to have.
	Encoders map[patch.Encoder]store.Digest `json:"encoders"`
}

// FollowsPatches reports whether the root's program is known to follow the patches that this program makes.
func (c Config) FollowsPatches() bool { return c.Patches != nil && c.Patches.Version == patch.Version }

// PolicyKeyID returns the ID of the TPM policy key, or "" if the root is for nodes that are not encrypted.
func (c Config) PolicyKeyID() string {
	if c.Encryption == nil {
		return ""
	}
	key, err := pcrpolicy.ParseKey(c.Encryption.PolicyKey)
	if err != nil {
		return "unreadable"
	}
	return key.ID()
}

// DropIn is an RKE2 configuration file or a template in the new root. A node checks it before it writes the root.
type DropIn struct {
	Path string `json:"path"`
	// Role is "" for both.
	Role rke2.Role `json:"role,omitempty"`
	Text string    `json:"text"`
}

// Certificate identifies an X.509 certificate.
type Certificate struct {
	Subject string `json:"subject"`
	// Digest is the SHA-256 of the DER encoding, which firmware menus call the fingerprint.
	Digest store.Digest `json:"digest"`
}

func (c *Certificate) String() string { return fmt.Sprintf("%q (%s)", c.Subject, c.Digest.Short()) }

// neededVersion returns the earliest version whose readers judge the update rightly. One that knows no site files or
// secrets would install a root that cannot start, and one that misses a node's settings would miss a change of its role.
// One that knows no encryption or volumes would install a root that does not find the node's data.
// One that knows no console password would install a root that nobody can log in to.
func (c *Config) neededVersion() int {
	isDropIn := func(template DropIn) bool { return path.Dir(template.Path) == rke2.ConfigFile+".d" }
	if disksettings.VersionFor(c.Settings) > disksettings.PlainVersion || slices.ContainsFunc(c.Templates, isDropIn) ||
		c.Encryption != nil || len(c.Volumes) > 0 || c.NeedsPassword {
		return version
	}
	return plainVersion
}

// check validates the config against the total sizes of its chunks.
func (c *Config) check(rootSize, imageSize int64) error {
	digests := []store.Digest{c.Bundle, c.Root.Hash, c.Image.Digest}
	if c.SecureBoot != nil {
		digests = append(digests, c.SecureBoot.Digest)
	}
	for _, digest := range digests {
		if _, err := store.ParseDigest(string(digest)); err != nil {
			return err
		}
	}
	switch {
	case rootSize == 0 || rootSize%bootspec.BlockSize != 0 || rootSize/bootspec.BlockSize != c.Root.Blocks:
		return fmt.Errorf("its root has %d bytes, but its config says %d blocks", rootSize, c.Root.Blocks)
	case imageSize != c.Image.Size:
		return fmt.Errorf("its kernel image has %d bytes, but its config says %d", imageSize, c.Image.Size)
	case imageSize == 0 || imageSize > maxImageSize:
		return fmt.Errorf("its kernel image has %d bytes, and must have from 1 byte to %d MiB", imageSize, maxImageSize>>20)
	}
	return nil
}
