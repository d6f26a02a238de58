package imagestore

import (
	"context"
	"encoding/json"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rancher/wharfie/pkg/tarfile"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/release"
)

// record is what .cache.json says of an archive.
type record struct {
	Size    int64     `json:"size"`
	ModTime time.Time `json:"modTime"`
	Images  []string  `json:"images,omitzero"`
}

type watcher struct {
	store   Store
	dir     string
	release release.Release
	cache   map[string]record
	// seen holds each archive as it was at the last look. Comparing with it stands in for inotify.
	seen map[string]fs.FileInfo
}

// Watch clears RKE2's pins and imports the archives in dir. It then goes on importing new ones in the background.
func (s Store) Watch(ctx context.Context, dir string, r release.Release) error {
	if err := s.clearPins(ctx); err != nil {
		return err
	}
	w := &watcher{store: s, dir: dir, release: r, cache: map[string]record{}}
	if text, _ := os.ReadFile(w.cacheFile()); len(text) > 0 && r.HasImageCache() {
		if err := json.Unmarshal(text, &w.cache); err != nil {
			log.Printf("Ignoring %s: %v", w.cacheFile(), err)
		}
	}
	w.look(ctx)
	go func() {
		for ctx.Err() == nil {
			time.Sleep(time.Second)
			w.look(ctx)
		}
	}()
	return nil
}

func (w *watcher) cacheFile() string { return filepath.Join(w.dir, ".cache.json") }

func (w *watcher) look(ctx context.Context) {
	found := map[string]fs.FileInfo{}
	findArchives(w.dir, found)
	before := len(w.cache)
	maps.DeleteFunc(w.cache, func(path string, _ record) bool { return found[path] == nil })
	changed := len(w.cache) != before
	for _, path := range slices.Sorted(maps.Keys(found)) {
		info, last := found[path], w.seen[path]
		switch {
		case last != nil && os.SameFile(last, info) && last.Size() == info.Size() && last.ModTime().Equal(info.ModTime()):
		case w.needsImport(path, info):
			w.load(ctx, path, info)
			changed = true
		case last == nil && w.release.CachesImageNames():
			w.pinAgain(ctx, path)
		}
	}
	w.seen = found
	if changed && w.release.HasImageCache() {
		w.saveCache()
	}
}

func (w *watcher) needsImport(path string, info fs.FileInfo) bool {
	known, found := w.cache[path]
	resized, later := info.Size() != known.Size, info.ModTime().Truncate(time.Second).After(known.ModTime)
	if w.release.CachesImageNames() {
		return known.Images == nil || resized || later
	}
	return !found || resized && later
}

func (w *watcher) load(ctx context.Context, path string, info fs.FileInfo) {
	names, err := w.store.load(ctx, path, w.release.AddsDigestNames())
	if err != nil {
		log.Printf("Failed to import %s: %v", path, err)
		return
	}
	log.Printf("Imported %d images from %s", len(names), path)
	if !w.release.CachesImageNames() {
		names = nil
	}
	w.cache[path] = record{info.Size(), info.ModTime().Truncate(time.Second).UTC(), names}
}

func (w *watcher) pinAgain(ctx context.Context, path string) {
	for _, name := range w.cache[path].Images {
		if _, err := w.store.pin(ctx, name); err != nil {
			log.Printf("Failed to pin %s of %s: %v", name, path, err)
		}
	}
}

// saveCache never creates the file: an administrator opts in by doing so.
func (w *watcher) saveCache() {
	file, err := os.OpenFile(w.cacheFile(), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		defer file.Close()
		err = json.NewEncoder(file).Encode(w.cache)
	}
	if err != nil && !os.IsNotExist(err) {
		log.Printf("Failed to write the import cache: %v", err)
	}
}

// findArchives follows links, to files and to directories.
func findArchives(dir string, found map[string]fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			findArchives(path, found)
		case slices.ContainsFunc(tarfile.SupportedExtensions, func(ending string) bool { return strings.HasSuffix(path, ending) }):
			found[path] = info
		}
	}
}
