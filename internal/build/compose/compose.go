// Package compose works out the tree of files that a bundle puts on a node. It reads only the profile, the local files
// that the profile names, the lock and the store. It uses no network or clock, and no host path reaches its result.
package compose

import (
	"context"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/archcheck"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// both is the role of an entry that every node gets.
const both rke2.Role = ""

// composer builds the server's and the agent's tree for one architecture.
type composer struct {
	profile    *profile.Profile
	lock       *lock.Lock
	pinned     lock.Platform
	blobs      *store.Store
	addonFiles []addon.File
	checker    archcheck.Checker

	config bundle.Config
	trees  map[rke2.Role]*layout.Tree
	// licences has the licence that each package declares, by its digest.
	licences map[store.Digest]string
}

// Parts returns one bundle part for each of the profile's architectures. It stores generated files in blobs.
func Parts(ctx context.Context, prof *profile.Profile, locked *lock.Lock, blobs *store.Store) ([]bundle.Part, error) {
	lockFile, err := locked.Encode()
	if err != nil {
		return nil, err
	}
	addons, err := addon.Load(prof, locked, blobs)
	if err != nil {
		return nil, err
	}
	addonFiles, err := addon.Files(ctx, prof, locked.RKE2.Version, addons)
	if err != nil {
		return nil, err
	}
	secrets, err := addon.Secrets(ctx, prof, locked.RKE2.Version, addons)
	if err != nil {
		return nil, err
	}
	var parts []bundle.Part
	described := describeAddons(addons)
	for _, arch := range prof.Arch {
		pinned, ok := locked.Platforms[arch]
		if !ok {
			return nil, failure.Input.Errorf("the lock pins nothing for %s; run `bundler lock`", arch)
		}
		if pinned, err = scan.Complete(ctx, blobs, arch, pinned); err != nil {
			return nil, err
		}
		c := &composer{
			profile: prof, lock: locked, pinned: pinned, blobs: blobs, addonFiles: addonFiles,
			checker: archcheck.Checker{Profile: prof, Blobs: blobs, Arch: arch},
			config:  bundle.Config{Name: prof.Name, Arch: arch, Cluster: prof.Cluster, Secrets: secrets, Images: []bundle.Image{}},
			trees:   map[rke2.Role]*layout.Tree{rke2.Server: {}, rke2.Agent: {}},
		}
		if prof.HasSites() {
			// Each site file has the nodes and their join address.
			c.config.Cluster = inventory.Inventory{Labels: prof.Cluster.Labels}
		}
		for _, step := range []func(context.Context) error{c.checkArch, c.tarball, c.packages, c.imageArchives, c.addonImages, c.manifests, c.settings, c.cniPlugins, c.firstBoot, c.files} {
			if err := step(ctx); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(c.config.Entries, func(a, b bundle.Entry) int { return strings.Compare(a.Path, b.Path) })

		part := bundle.Part{Config: c.config, Lock: lockFile, Titles: map[store.Digest]string{}, Contents: c.imageContents()}
		for _, input := range c.pinned.Inputs() {
			part.Titles[input.Digest] = input.Name()
		}
		if part.SBOM, err = c.sbom(described); err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	// The evidence is the same for every architecture, and each manifest that listed it would add to every delta.
	parts[0].Evidence = evidence(locked)
	return parts, nil
}

// add puts entries in the tree of each role that gets them.
func (c *composer) add(source string, entries ...bundle.Entry) error {
	for _, entry := range entries {
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			if !entry.For(role) {
				continue
			}
			if err := c.trees[role].Add(source, entry.Claim()); err != nil {
				return failure.Input.Mark(err)
			}
		}
		c.config.Entries = append(c.config.Entries, entry)
	}
	return nil
}

// place adds entries for both roles. Their content must already be in the store.
func (c *composer) place(source string, entries ...layout.Entry) error {
	for _, entry := range entries {
		if err := c.add(source, bundle.Entry{Entry: entry}); err != nil {
			return err
		}
	}
	return nil
}

// generate adds a file that bundler writes itself.
func (c *composer) generate(source string, role rke2.Role, path string, mode layout.Mode, content []byte) error {
	blob, err := derived.Put(c.blobs, content)
	if err != nil {
		return err
	}
	return c.add(source, bundle.Entry{Entry: layout.NewFile(path, mode, blob), Role: role})
}

// checkArch runs in every build, because the lock may have been edited, or pin files that were not cached until now.
func (c *composer) checkArch(context.Context) error {
	if err := c.checker.Pins(c.pinned); err != nil {
		return err
	}
	return c.checker.Images(c.lock.PinnedImages())
}
