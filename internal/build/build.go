// Package build turns a profile into signed bundles and disks. Run is the whole pipeline, and Lock, Images and
// Validate are its first steps.
//
// The packages below it are the stages: they choose versions, render add-ons, and lay out a node's tree and a disk's
// root. Nothing here is linked into bundler-node.
package build

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Request says what to build, and where.
type Request struct {
	Project
	// Dir is the output directory. The default is dist/<name>.
	Dir string
	// Formats defaults to the bundle alone. Any disk format brings the bundle and an update with it.
	Formats []Format
	// Locked fails the build rather than make or change the lock.
	Locked bool
	// Force lets a disk replace a file that no build wrote, or a disk that has been booted.
	Force bool
	// NodePrograms are files or directories in which to look for bundler-node. The default is beside this program.
	NodePrograms []string
	// Keys may ask for a password or create a key, so it is called only once the profile and Dir have passed their checks.
	// It is given the cache, for sign.LoadLazySigner.
	Keys func(context.Context, *store.Store) (Keys, error)
	// KeyFiles are the files that Keys reads, which no output may replace.
	KeyFiles []string
}

// Keys sign what a build writes.
type Keys struct {
	Signers []*sign.Signer
	// SecureBoot is nil for disks that are not signed for firmware.
	SecureBoot *secureboot.Signer
	// TPMPolicy signs the TPM policy of a disk with os.encrypt, and is nil for any other build.
	TPMPolicy *pcrpolicy.Signer
}

// Result is what a build has written.
type Result struct {
	Dir string
	// Layouts starts with the bundle, or with the image if only that was asked for.
	Layouts []Layout
	Disks   []Disk
	// SiteFiles are sorted by name.
	SiteFiles []SiteFile
	Keys      Keys
	Locked
}

// Layout is an artifact in a directory.
type Layout struct {
	Kind artifact.Kind
	Dir  string
	Root oci.Descriptor
}

// Run builds a profile. If it fails, the lock and everything in the output directory are as they were.
func Run(ctx context.Context, req Request) (Result, error) {
	p, err := req.open(ctx)
	if err != nil {
		return Result{}, err
	}
	defer p.Close()
	target, err := planTarget(ctx, p, req)
	if err != nil {
		return Result{}, err
	}
	keys, err := req.Keys(ctx, p.sources.Store)
	if err == nil {
		err = keys.checkPolicy(p.profile, len(target.disks) > 0)
	}
	if err != nil {
		return Result{}, err
	}
	staging, err := openStaging(target)
	if err != nil {
		return Result{}, err
	}
	defer staging.Close()

	p.sources.Prefetch = resolve.NewPrefetch(ctx)
	defer p.sources.Prefetch.Stop()
	options := resolve.Options{Locked: req.Locked, Disk: len(target.disks) > 0, NoBundle: !slices.Contains(target.layouts, artifact.KindBundle)}
	r, err := p.resolve(ctx, options)
	if err == nil && !req.Locked {
		err = p.resumeRevisions(&r, target)
	}
	if err != nil {
		return Result{}, err
	}
	if err := resolve.Fetch(ctx, r.lock, p.sources); err != nil {
		return Result{}, err
	}
	parts, err := compose.Parts(ctx, p.profile, r.lock, p.sources.Store)
	if err != nil {
		return Result{}, err
	}
	for i := range parts {
		parts[i].Config.Sites = r.sites.Bundle
	}
	written, err := staging.write(ctx, content{project: p, lock: r.lock, parts: parts, keys: keys})
	if err == nil {
		err = staging.siteWriter.write(ctx, r.revised, keys.Signers)
	}
	if err != nil {
		return Result{}, artifact.AdviseOnSpace(target.dir, err)
	}
	if err := staging.publish(ctx, p, r, written); err != nil {
		return Result{}, err
	}
	return Result{Dir: target.dir, Layouts: written.layouts, Disks: written.disks, SiteFiles: staging.siteWriter.files, Keys: keys, Locked: p.describe(r)}, nil
}
