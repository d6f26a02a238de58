// Package update writes and reads the OCI artifact that takes a disk to its next version:
// a root filesystem and its kernel image, in chunks that a node may already have.
package update

import (
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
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
	version = 1

	maxConfigSize = 32 << 20
	// maxImageSize bounds what ReadImage holds in memory.
	maxImageSize = 512 << 20
	// maxChunks keeps the manifests of two architectures within what oci.Walk reads.
	maxChunks = 200_000
	// chunksPerManifest is below the layers that registries allow in one.
	chunksPerManifest = 1000
)

// Config is all that a node needs to judge an update before it writes anything.
//
// The program that reads it is that of the version before, so unknown fields are
// skipped. A change that an older node must not overlook takes a new Version.
type Config struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Arch    rke2.Arch `json:"arch"`
	// Bundle is the digest of the bundle that is baked into the root.
	Bundle store.Digest `json:"bundle"`
	// Settings is that bundle's config, without RPM, Images and Entries.
	Settings bundle.Config `json:"settings"`
	// Charts has the name and version of each add-on's chart, with a space between them.
	Charts map[string]string `json:"charts,omitempty"`
	// DropIns is nil only in an update of the first release.
	DropIns   []DropIn      `json:"dropIns"`
	OSVersion int64         `json:"osVersion"`
	Kernel    string        `json:"kernel"`
	Root      bootspec.Root `json:"root"`
	// Image is the unified kernel image, as it goes on the ESP.
	Image store.Blob `json:"image"`
	// Keys are the IDs of those whose updates this root takes.
	Keys []string `json:"keys,omitempty"`
	// SecureBoot signed the kernel image, unless it is nil.
	SecureBoot *Certificate `json:"secureBoot,omitempty"`
}

// DropIn is a file of RKE2's settings that the root brings. A node judges it before it writes the root.
type DropIn struct {
	Path string `json:"path"`
	// Role is "" for both.
	Role rke2.Role `json:"role,omitempty"`
	Text string    `json:"text"`
}

// Certificate names one of X.509.
type Certificate struct {
	Subject string `json:"subject"`
	// Digest is that of its DER, which firmware menus call its fingerprint.
	Digest store.Digest `json:"digest"`
}

func (c *Certificate) String() string { return fmt.Sprintf("%q (%s)", c.Subject, c.Digest.Short()) }

// check compares the config with the bytes that its chunks add up to.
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
		return fmt.Errorf("its root has %d bytes, and is said to have %d blocks", rootSize, c.Root.Blocks)
	case imageSize != c.Image.Size:
		return fmt.Errorf("its kernel image has %d bytes, and is said to have %d", imageSize, c.Image.Size)
	case imageSize == 0 || imageSize > maxImageSize:
		return fmt.Errorf("its kernel image has %d bytes, and must have from 1 byte to %d MiB", imageSize, maxImageSize>>20)
	}
	return nil
}
