// Package deploy applies the files of server/manifests by the rules of RKE2's deploy controller, with the same library.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// interval is 15 seconds in RKE2.
const interval = 2 * time.Second

type watcher struct {
	addons   *addons
	dir      string
	disabled []string
	// applied holds the time of modification that each file had when it was last applied.
	applied map[string]time.Time
}

// Start watches dir in the background. Files that disabled names are uninstalled and deleted.
func Start(ctx context.Context, config *rest.Config, dir string, disabled []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	addons, err := connect(ctx, config)
	if err != nil {
		return err
	}
	w := watcher{addons, dir, disabled, map[string]time.Time{}}
	go func() {
		// Until one pass has had no error, each pass applies everything.
		force, reported := true, ""
		for ; ctx.Err() == nil; time.Sleep(interval) {
			if err := w.pass(ctx, force); err == nil {
				force, reported = false, ""
			} else if err.Error() != reported {
				reported = err.Error()
				log.Printf("Failed to process config: %s", reported)
			}
		}
	}()
	return nil
}

func (w watcher) pass(ctx context.Context, force bool) error {
	files, err := list(w.dir)
	if err != nil {
		return err
	}
	skipped := map[string]bool{}
	for path := range files {
		if name, found := strings.CutSuffix(filepath.Base(path), ".skip"); found {
			skipped[name] = true
		}
	}
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(files)) {
		var err error
		name := filepath.Base(path)
		switch {
		case !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
		case w.isDisabled(path):
			err = w.addons.remove(ctx, path)
		case strings.HasPrefix(name, ".") || skipped[name]:
		case force || !files[path].Equal(w.applied[path]):
			if err = w.addons.deploy(ctx, path, force); err == nil {
				w.applied[path] = files[path]
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	return errors.Join(errs...)
}

// isDisabled reports whether the setting names the file, without its extension, or a directory above it.
func (w watcher) isDisabled(path string) bool {
	return slices.ContainsFunc(w.disabled, func(name string) bool {
		return filepath.Base(path) == name+filepath.Ext(path) || strings.HasPrefix(path, filepath.Join(w.dir, name)+"/")
	})
}

// list returns when each file was modified; for a link, that is the link's own time. A dangling link fails the whole pass.
func list(dir string) (map[string]time.Time, error) {
	files := map[string]time.Time{}
	return files, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, err := os.Stat(path)
		if err == nil && !target.IsDir() {
			files[path] = info.ModTime()
		}
		return err
	})
}
