package plans

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/sign"
)

// siteFile is a site file that a rollout installs.
type siteFile struct {
	*site.File
	path string
}

// SplitArguments tells the site files, and the directories of them, from the bundles and updates among args.
func SplitArguments(args []string) (payloads, sites []string) {
	for _, arg := range args {
		// A registry's repository or a bundle's directory may have a name like a site file's.
		if found, _ := siteFilesIn(arg); len(found) > 0 && !holdsLayout(arg) || hasSiteExtension(arg) && userfile.IsFile(arg) {
			sites = append(sites, arg)
		} else {
			payloads = append(payloads, arg)
		}
	}
	return payloads, sites
}

// holdsLayout reports whether dir stands for a bundle or an update, whatever site files have been copied into it.
func holdsLayout(dir string) bool {
	isLayout := func(dir string) bool { return userfile.IsFile(filepath.Join(dir, oci.MarkerFile)) }
	return isLayout(dir) || slices.ContainsFunc(artifact.Built, func(kind artifact.Kind) bool { return isLayout(kind.Dir(dir)) })
}

func hasSiteExtension(name string) bool { return strings.EqualFold(filepath.Ext(name), site.Extension) }

// siteFilesIn leaves out hidden files, such as those that macOS puts beside each file on a FAT drive.
func siteFilesIn(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if hasSiteExtension(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, failure.Input.Mark(err)
}

// findSiteFiles replaces each directory in args with the site files that it holds, or that its sites directory holds.
func findSiteFiles(args []string) (paths []string, _ error) {
	for _, arg := range args {
		if !userfile.IsDir(arg) {
			paths = append(paths, arg)
			continue
		}
		found, err := siteFilesIn(arg)
		if below := filepath.Join(arg, "sites"); err == nil && len(found) == 0 && userfile.IsDir(below) {
			found, err = siteFilesIn(below)
		}
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, failure.Input.Errorf("%s holds no site file; name the directory that a build wrote, DIR/sites, or a NAME%s in it", arg, site.Extension)
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// readSites returns one file for each site, sorted by name.
func readSites(paths []string) ([]siteFile, error) {
	byName := map[string]siteFile{}
	var first siteFile
	for i, path := range paths {
		f, err := site.Read(path)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = siteFile{f, path}
		}
		other, twice := byName[f.Name]
		switch {
		case f.Profile != first.Profile:
			return nil, failure.Input.Errorf("%s is for the profile %s, and %s for %s; write Plans for each profile", first.path, first.Profile, path, f.Profile)
		case twice && other.Digest != f.Digest:
			return nil, failure.ForSites(failure.Input.Errorf("%s (revision %d) and %s (revision %d) are different files of the site %s; give one of them",
				other.path, other.Revision, path, f.Revision, f.Name), f.Name)
		case !twice:
			byName[f.Name] = siteFile{f, path}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b siteFile) int { return strings.Compare(a.Name, b.Name) }), nil
}

// checkSites returns all that a node would refuse the site files for, as far as that can be known here.
func checkSites(sites []siteFile, payloads []payload, trusted []*sign.PublicKey) error {
	var errs []error
	for _, s := range sites {
		if _, err := s.Verify(trusted); err != nil {
			return failure.ForSites(fmt.Errorf("%s: %w\n%s", s.path, err, trustAdvice), s.Name)
		}
		if err := s.suits(payloads); err != nil {
			errs = append(errs, failure.ForSites(fmt.Errorf("%s: %w", s.path, err), s.Name))
		}
	}
	return errors.Join(errs...)
}

func (s siteFile) suits(payloads []payload) error {
	for _, one := range payloads {
		for _, config := range one.configs {
			if err := s.Suits(config); err != nil {
				return err
			}
		}
	}
	return nil
}

func describeSites(sites []siteFile) string {
	if len(sites) == 1 {
		return fmt.Sprintf("%s: %s", sites[0].Profile, sites[0].Summary())
	}
	return fmt.Sprintf("%s: the files of %s", sites[0].Profile, words.Count(len(sites), "site"))
}
