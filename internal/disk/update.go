package disk

import (
	"bytes"
	"encoding/pem"
	"slices"

	"github.com/bundler/bundler/internal/uki"
	"github.com/bundler/bundler/internal/update"
	"github.com/bundler/bundler/pkg/store"
)

// updateKeys returns, as PEM, the keys whose updates the root takes.
func updateKeys(in Input) [][]byte {
	keys := slices.Concat(in.SigningKeys, in.Profile.OS.Upgrades.Keys)
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

func describeUpdate(in Input, parts uki.Parts) update.Config {
	c := update.Config{
		Name: in.Platform.Name, Arch: in.Platform.Arch, Bundle: in.Digest, Settings: in.Platform.Config,
		OSVersion: in.Profile.OS.Upgrades.Version, Kernel: parts.Version, Root: parts.Root,
	}
	for _, key := range updateKeys(in) {
		if block, _ := pem.Decode(key); block != nil {
			c.Keys = append(c.Keys, store.BlobOf(block.Bytes).Digest.Short())
		}
	}
	if in.SecureBoot != nil {
		cert := in.SecureBoot.Certificate()
		c.SecureBoot = &update.Certificate{Subject: cert.Subject.String(), Digest: store.BlobOf(cert.Raw).Digest}
	}
	return c
}
