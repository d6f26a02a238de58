package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/pkg/sign"
)

// SiteFile is a signed site file.
type SiteFile struct {
	site.Summary
	Path string `json:"path"`
	// Changed means that the site is new or differs, going by the recorded revisions or by the earlier site files.
	Changed bool `json:"changed"`
}

func (t target) sitesDir() string { return filepath.Join(t.dir, "sites") }

func (t target) sitePath(name string) string { return filepath.Join(t.sitesDir(), name+site.Extension) }

// checkSiteFiles refuses a build whose site files would replace anything but site files.
func (t target) checkSiteFiles() error {
	if len(t.sites) == 0 || !userfile.Exists(t.sitesDir()) {
		return nil
	}
	if !userfile.IsDir(t.sitesDir()) {
		return failure.Input.Errorf("%s is not a directory, and the site files go there; move it away, or choose another directory with -o", t.sitesDir())
	}
	for _, kind := range t.layouts {
		if userfile.Overlap(kind.Dir(t.dir), t.sitesDir()) {
			return failure.Input.Errorf("%s and %s lead to one place, and one would replace the other; give each a directory of its own", t.sitesDir(), kind.Dir(t.dir))
		}
	}
	var errs []error
	for _, name := range t.sites {
		if path := t.sitePath(name); userfile.Exists(path) && !wasSiteFile(path) {
			errs = append(errs, t.guard.CheckFile(path, func(string) string { return "is not a site file" }))
		}
	}
	return errors.Join(errs...)
}

// wasSiteFile also accepts one that has been damaged, which a build repairs.
func wasSiteFile(path string) bool {
	data, err := textfile.ReadFile(path, 4*site.MaxSize)
	return err == nil && (bytes.Contains(data, []byte("vnd.bundler.site")) || bytes.Contains(data, []byte(`"signatures"`)))
}

// siteWriter stages the site files that differ from those in the output directory.
type siteWriter struct {
	target
	files []SiteFile
	// scratch is nil if there is nothing to write or remove. staged has true for each of files that is in it.
	scratch *oci.Scratch
	staged  []bool
	// left has the paths of earlier site files whose sites the profile does not have.
	left []string
}

// write signs every site file. The caller must call Close, even after an error.
func (w *siteWriter) write(ctx context.Context, revised []sites.Revised, signers []*sign.Signer) (err error) {
	hadAny := w.findLeft()
	if len(revised)+len(w.left) == 0 {
		return nil
	}
	// The directory may be on another filesystem than its parent, and a rename cannot cross to it.
	parent := w.dir
	if userfile.IsDir(w.sitesDir()) {
		parent = w.sitesDir()
	}
	if w.scratch, err = oci.NewScratch(parent); err != nil {
		return err
	}
	w.files, w.staged = make([]SiteFile, len(revised)), make([]bool, len(revised))
	group, ctx := errgroup.WithContext(ctx)
	// A KMS takes a process and a request for each signature.
	group.SetLimit(min(8, 2*runtime.GOMAXPROCS(0)))
	for i, each := range revised {
		group.Go(func() error {
			file, same, err := w.sign(ctx, each.Site, signers)
			if err != nil {
				return failure.ForSites(fmt.Errorf("site %s: %w", each.Name, err), each.Name)
			}
			w.files[i] = SiteFile{Summary: *file.Summary(), Path: w.sitePath(each.Name), Changed: each.Changed || hadAny && !same}
			w.staged[i], err = w.stage(file)
			return err
		})
	}
	return group.Wait()
}

// sign starts from the earlier file if its content is the same, so that signatures by other keys stay, as a bundle's do.
func (w *siteWriter) sign(ctx context.Context, content site.Site, signers []*sign.Signer) (file *site.File, same bool, err error) {
	if file, err = site.New(content); err != nil {
		return nil, false, err
	}
	if earlier, err := site.Read(w.sitePath(content.Name)); err == nil && earlier.Digest == file.Digest {
		file, same = earlier, true
	}
	return file, same, cmp.Or(ctx.Err(), file.Sign(ctx, signers))
}

func (w *siteWriter) stage(file *site.File) (staged bool, err error) {
	data, err := file.Encode()
	if err != nil {
		return false, err
	}
	if earlier, err := bytesize.ReadFile(w.sitePath(file.Name), site.MaxSize); err == nil && bytes.Equal(earlier, data) {
		return false, nil
	}
	return true, userfile.Write(filepath.Join(w.scratch.Dir, file.Name+site.Extension), data)
}

// findLeft reports whether the directory has any site file of this profile. A copy under another name is the user's.
func (w *siteWriter) findLeft() (found bool) {
	current := map[string]bool{}
	for _, name := range w.sites {
		current[name] = true
	}
	entries, _ := os.ReadDir(w.sitesDir())
	for _, entry := range entries {
		name, isSite := strings.CutSuffix(entry.Name(), site.Extension)
		if !isSite || !entry.Type().IsRegular() || found && current[name] {
			continue
		}
		if file, err := site.Read(w.sitePath(name)); err == nil && file.Name == name && file.Profile == w.profile.Name {
			found = true
			if !current[name] {
				w.left = append(w.left, w.sitePath(name))
			}
		}
	}
	return found
}

func (w *siteWriter) steps() (steps []userfile.Step) {
	if len(w.files) > 0 && !userfile.Exists(w.sitesDir()) {
		steps = append(steps, makeDir(w.sitesDir()))
	}
	for _, path := range w.left {
		steps = append(steps, userfile.Move(path, filepath.Join(w.scratch.Dir, filepath.Base(path))))
	}
	for i, file := range w.files {
		if w.staged[i] {
			steps = append(steps, userfile.Replace(filepath.Join(w.scratch.Dir, filepath.Base(file.Path)), file.Path))
		}
	}
	return steps
}

// Close removes what has not been published, and what publishing has replaced.
func (w *siteWriter) Close() error {
	if w.scratch == nil {
		return nil
	}
	return w.scratch.Close()
}

func (w *siteWriter) report(reporter Reporter) {
	if len(w.left) > 0 {
		reporter.Stepf("removed %s, since the profile has no such site", sites.List(w.left, sites.MaxNamed))
	}
}
