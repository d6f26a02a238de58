package artifact

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Verifier checks signatures and content.
type Verifier struct {
	// Keys are the only ones that are trusted.
	Keys []*sign.PublicKey
	// Bases are the locations of artifacts that hold what a delta leaves out.
	Bases []string
	// Site is the path of a site file that must be signed too, and must suit the bundle. It may be "".
	Site     string
	Connect  Connect
	Progress oci.Progress
}

// Verified is an artifact, a disk image or a site file that has passed.
type Verified struct {
	// Disk is set for a disk image. Its Title is the file's path, and its Totals has only Bytes.
	Disk   bool
	Title  string
	Digest store.Digest
	Key    *sign.PublicKey
	oci.Totals
	// Base is set for a delta.
	Base *export.Base
	// Kind is set for an artifact, and Path for a file.
	Kind Kind
	Path string
	// Site is set for a site file. Suits says that it was also checked against the bundle.
	Site  *site.Summary
	Suits bool

	siteTargets []bundle.Config
}

// IsDisk reports whether path should be taken for a disk image, as is any regular file that is no export or site file.
func IsDisk(path string) bool {
	return userfile.IsFile(path) && !export.Is(path) && !export.IsPart(path) && !site.Is(path)
}

// Verify checks the artifact, the disk image or the site files at a location. In a build's output directory it also checks
// the site files, the update and each disk. It calls passed for each as soon as that has passed, even if another has not.
func (v Verifier) Verify(ctx context.Context, arg string, passed func(Verified) error) (failed error) {
	record := func(one Verified, err error) {
		if err == nil {
			err = passed(one)
		}
		failed = errors.Join(failed, err)
	}
	sites, err := SiteFiles(arg)
	if err != nil {
		return err
	}
	if v.Site != "" && len(sites) > 0 {
		return failure.Input.Errorf("%s is not a bundle, and a site file is checked against one; name the bundle, such as DIR/oci, or verify each file alone", arg)
	}
	var first Verified
	if len(sites) == 0 {
		check := v.artifact
		if IsDisk(arg) {
			check = v.disk
		}
		first, err = check(ctx, arg)
		record(first, err)
		if failed != nil {
			return failed
		}
		sites, failed = v.sitesToCheck(arg, first)
	}
	for _, path := range sites {
		record(verifySite(path, v.Keys, first.siteTargets))
	}
	if first.Kind == "" || !userfile.IsDir(arg) {
		return failed
	}
	if dir := KindUpdate.Dir(arg); HoldsUpdate(arg) && (isLayout(KindBundle.Dir(arg)) || isLayout(KindImage.Dir(arg))) {
		one, err := v.artifact(ctx, dir)
		if err != nil {
			err = fmt.Errorf("%s: %w", dir, err)
		}
		record(one, err)
	}
	entries, err := os.ReadDir(arg)
	for _, entry := range entries {
		if diskfile.IsBuilt(entry.Name()) {
			record(v.disk(ctx, filepath.Join(arg, entry.Name())))
		}
	}
	return errors.Join(failed, err)
}

func (v Verifier) artifact(ctx context.Context, arg string) (Verified, error) {
	a, err := Open(ctx, arg, v.Connect)
	if err != nil {
		return Verified{}, err
	}
	defer a.Close()
	bases, err := a.JoinBases(ctx, v.Bases, v.Connect)
	for _, base := range bases {
		defer base.Close()
	}
	if err != nil {
		return Verified{}, err
	}
	checked, err := v.content(ctx, a)
	if err != nil {
		return Verified{}, err
	}
	if err := a.checkPatch(ctx, bases, &checked.Totals); err != nil {
		return Verified{}, err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return Verified{}, err
	}
	targets, err := a.siteTargets(ctx)
	return Verified{Kind: a.Kind, Title: summary.Title, Digest: a.Root.Digest, Key: checked.Key, Totals: checked.Totals, Base: a.Base(), siteTargets: targets}, err
}

func (v Verifier) content(ctx context.Context, a Artifact) (bundle.Verified, error) {
	if a.Kind == KindBundle {
		return a.bundle.Verify(ctx, v.Keys, v.Progress)
	}
	key, err := oci.VerifySignature(ctx, a.Source, a.Root, v.Keys)
	if err != nil {
		return bundle.Verified{}, err
	}
	totals, err := oci.VerifyContent(ctx, a.Source, a.Root, v.Progress)
	return bundle.Verified{Key: key, Totals: totals}, err
}

func (v Verifier) disk(ctx context.Context, path string) (Verified, error) {
	disk, err := diskfile.Open(ctx, path, v.Keys, diskfile.Progress(v.Progress))
	if err != nil {
		return Verified{}, err
	}
	defer disk.Close()
	verified := Verified{Disk: true, Title: path, Path: path, Digest: disk.Digest, Key: disk.Key, Totals: oci.Totals{Bytes: disk.Size}}
	if v.Site != "" {
		verified.siteTargets, err = diskTargets(disk)
	}
	return verified, err
}
