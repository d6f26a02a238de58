// Package compose turns a profile, its lock and the stored inputs into the tree
// of a node. It is a pure function of them: it uses no network, clock or host path.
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
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// both is the role of an entry that every node gets.
const both rke2.Role = ""

// node is one architecture's tree in the making.
type node struct {
	profile    *profile.Profile
	lock       *lock.Lock
	pinned     lock.Platform
	blobs      *store.Store
	addonFiles []addon.File

	config bundle.Config
	trees  map[rke2.Role]*layout.Tree
}

// Parts composes each of the profile's architectures. What it generates goes into blobs.
func Parts(ctx context.Context, prof *profile.Profile, locked *lock.Lock, blobs *store.Store) ([]bundle.Part, error) {
	lockFile, err := locked.Encode()
	if err != nil {
		return nil, err
	}
	addons, err := addon.Load(prof, locked, blobs)
	if err != nil {
		return nil, err
	}
	addonFiles, err := addon.Files(prof, locked.RKE2.Version, addons)
	if err != nil {
		return nil, err
	}
	var parts []bundle.Part
	for _, arch := range prof.Arch {
		pinned, ok := locked.Platforms[arch]
		if !ok {
			return nil, failure.Input.Errorf("the lock pins nothing for %s; run `bundler lock`", arch)
		}
		n := &node{
			profile: prof, lock: locked, pinned: pinned, blobs: blobs, addonFiles: addonFiles,
			config: bundle.Config{Name: prof.Name, Arch: arch, Cluster: prof.Cluster, Images: []bundle.Image{}},
			trees:  map[rke2.Role]*layout.Tree{rke2.Server: {}, rke2.Agent: {}},
		}
		for _, step := range []func(context.Context) error{n.checkArch, n.tarball, n.packages, n.imageArchives, n.addonImages, n.manifests, n.settings, n.cniPlugins, n.firstBoot, n.files} {
			if err := step(ctx); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(n.config.Entries, func(a, b bundle.Entry) int { return strings.Compare(a.Path, b.Path) })

		part := bundle.Part{Config: n.config, Lock: lockFile, Titles: map[store.Digest]string{}}
		for _, input := range n.pinned.Inputs() {
			part.Titles[input.Digest] = input.Name()
		}
		if part.SBOM, err = sbom.CycloneDX(&n.config, locked); err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// add puts entries in the tree of each role that gets them.
func (n *node) add(source string, entries ...bundle.Entry) error {
	for _, entry := range entries {
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			if !entry.For(role) {
				continue
			}
			if err := n.trees[role].Add(source, entry.Claim()); err != nil {
				return failure.Input.Mark(err)
			}
		}
		n.config.Entries = append(n.config.Entries, entry)
	}
	return nil
}

// place adds entries for every node, whose content is already stored as it is.
func (n *node) place(source string, entries ...layout.Entry) error {
	for _, entry := range entries {
		if err := n.add(source, bundle.Entry{Entry: entry}); err != nil {
			return err
		}
	}
	return nil
}

// generate adds a file that bundler writes itself.
func (n *node) generate(source string, role rke2.Role, path string, mode layout.Mode, content []byte) error {
	blob, err := derived.Put(n.blobs, content)
	if err != nil {
		return err
	}
	return n.add(source, bundle.Entry{Entry: layout.NewFile(path, mode, blob), Role: role})
}

func (n *node) archChecker() archcheck.Checker {
	return archcheck.Checker{Profile: n.profile, Blobs: n.blobs, Arch: n.config.Arch}
}

// checkArch runs in every build, since a lock can be edited, and one that is kept was never checked against its downloads.
func (n *node) checkArch(ctx context.Context) error {
	if err := n.archChecker().Pins(ctx, n.pinned); err != nil {
		return err
	}
	return n.archChecker().Images(n.lock.PinnedImages())
}
