package artifact

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/sign"
)

// SiteFiles returns the site files that an argument stands for: itself, or those in a directory that holds no bundle.
func SiteFiles(arg string) ([]string, error) {
	if site.Is(arg) {
		return []string{arg}, nil
	}
	if !userfile.IsDir(arg) || isLayout(arg) || slices.ContainsFunc(Built, func(kind Kind) bool { return isLayout(kind.Dir(arg)) }) {
		return nil, nil
	}
	return site.InDir(arg)
}

// BuiltSiteFiles returns the site files beside a, if dir is the output directory of its build and it takes any.
func (a Artifact) BuiltSiteFiles(ctx context.Context, dir string) ([]string, error) {
	targets, err := a.siteTargets(ctx)
	if err != nil {
		return nil, err
	}
	return builtSiteFiles(dir, targets)
}

func builtSiteFiles(dir string, targets []bundle.Config) ([]string, error) {
	if sites := filepath.Join(dir, "sites"); len(targets) > 0 && targets[0].Sites != nil && userfile.IsDir(sites) {
		return site.InDir(sites)
	}
	return nil, nil
}

// refuseSite says what a site file is, to a command that needs a bundle.
func refuseSite(path string) error {
	f, err := site.Read(path)
	if err != nil {
		return err
	}
	return failure.Input.Errorf("%s is the file of site %s, not a bundle; name a bundle of %s here, and give the site file with --site where the command takes one", path, f.Name, f.Profile)
}

// siteTargets returns what a site file must suit to go with a: one config for each architecture of a bundle or an update.
func (a Artifact) siteTargets(ctx context.Context) (configs []bundle.Config, _ error) {
	switch a.Kind {
	case KindBundle:
		platforms, err := a.bundle.Platforms(ctx)
		for _, platform := range platforms {
			configs = append(configs, platform.Config)
		}
		return configs, err
	case KindUpdate:
		platforms, err := a.update.Platforms(ctx)
		for _, platform := range platforms {
			configs = append(configs, platform.Settings)
		}
		return configs, err
	default:
		return nil, nil
	}
}

// diskTargets is siteTargets for a disk image or an installer.
func diskTargets(disk *diskfile.Verified) ([]bundle.Config, error) {
	_, contents, err := UnpackDisk(disk)
	return []bundle.Config{*cmp.Or(contents.Bundle, &bundle.Config{Name: contents.Name})}, err
}

// verifySite checks one site file, and that it suits each of targets.
func verifySite(path string, keys []*sign.PublicKey, targets []bundle.Config) (Verified, error) {
	f, err := site.Read(path)
	if err != nil {
		return Verified{}, err
	}
	key, err := f.Verify(keys)
	for _, target := range targets {
		if err == nil {
			err = f.Suits(target)
		}
	}
	if err != nil {
		return Verified{}, failure.ForSites(fmt.Errorf("%s: %w", path, err), f.Name)
	}
	title := fmt.Sprintf("%s, of %s", f.Summary(), f.Profile)
	return Verified{Site: f.Summary(), Suits: len(targets) > 0, Path: path, Title: title, Digest: f.Digest, Key: key}, nil
}

// sitesToCheck returns Site, and the site files in a build's output directory if its bundle takes any.
func (v Verifier) sitesToCheck(arg string, with Verified) (paths []string, err error) {
	if len(with.siteTargets) == 0 && v.Site != "" {
		return nil, failure.Input.Errorf("a site file is checked against a bundle, and this is %s; name the bundle of the same build, DIR/oci", with.Kind)
	}
	paths, err = builtSiteFiles(arg, with.siteTargets)
	if v.Site != "" {
		paths = slices.Insert(slices.DeleteFunc(paths, func(path string) bool { return userfile.Same(path, v.Site) }), 0, v.Site)
	}
	return paths, err
}
