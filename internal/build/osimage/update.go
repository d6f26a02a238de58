package osimage

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// updateKeys returns the PEM keys whose updates the node accepts, sorted and without duplicates.
func updateKeys(in Input) [][]byte {
	keys := slices.Concat(in.SigningKeys, in.Profile.OS.Upgrades.Keys)
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

func describeUpdate(ctx context.Context, in Input, parts uki.Parts) (c update.Config, err error) {
	c = update.Config{
		Name: in.Platform.Name, Arch: in.Platform.Arch, Bundle: in.Digest, Settings: in.Platform.Config,
		OSVersion: in.Profile.OS.Upgrades.Version, Kernel: parts.Version, Root: parts.Root, Charts: chartsOf(in.Lock),
		Volumes: in.Profile.OS.Volumes, Encryption: encryption(in),
		NeedsPassword: findWaysIn(in).onlyPassword(),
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
	if c.Patches, err = patchesOf(in.NodeProgram); err != nil {
		return c, err
	}
	if c.Templates, err = textsOf(ctx, in.Platform, func(e bundle.Entry) bool { return e.Template }); err != nil {
		return c, err
	}
	c.DropIns, err = dropInsOf(ctx, in.Platform)
	return c, err
}

func chartsOf(locked *lock.Lock) map[string]string {
	charts := map[string]string{}
	for _, addon := range locked.Addons {
		if addon.Chart != nil && !addon.Absent {
			charts[addon.Name] = addon.Chart.Name + " " + addon.Chart.Version
		}
	}
	return charts
}

func dropInsOf(ctx context.Context, p *bundle.Platform) ([]update.DropIn, error) {
	return textsOf(ctx, p, func(e bundle.Entry) bool { return !e.Template && path.Dir(e.Path) == rke2.ConfigFile+".d" })
}

func textsOf(ctx context.Context, p *bundle.Platform, wanted func(bundle.Entry) bool) ([]update.DropIn, error) {
	entries := slices.DeleteFunc(slices.Clone(p.Entries), func(e bundle.Entry) bool { return e.Type != layout.File || !wanted(e) })
	dropIns := []update.DropIn{}
	err := p.Contents(ctx, entries, func(entry bundle.Entry, content io.Reader) error {
		text, err := io.ReadAll(content)
		dropIns = append(dropIns, update.DropIn{Path: entry.Path, Role: entry.Role, Text: string(text)})
		return err
	})
	return dropIns, err
}
