package treeimage

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	minOwnLayer = 1 << 20
	// Container runtimes stack about 125 layers at most.
	maxLayers = 64
)

// layer is a part of the tree.
type layer struct {
	// dirs holds every parent directory of entries, because a runtime resets the mode of one that a layer omits.
	dirs    map[string]layout.Entry
	entries []bundle.Entry
	size    int64
}

// plan divides entries into layers. Each of the largest payloads gets its own, which later versions can share, and all
// the rest go into the last. A payload is one file, or all the files from one upstream archive.
func plan(entries []bundle.Entry) ([]*layer, error) {
	var layers []*layer
	listed, byArchive := map[string]layout.Entry{}, map[store.Digest]*layer{}
	for _, entry := range entries {
		if entry.Template {
			return nil, failure.Input.Errorf("%s is a template that each node fills in for itself, and an image is the same on all of them; "+
				"leave out --format image and use `bundler-node apply`, or take .Node and the site's facts out of the template", entry.Path)
		}
		if err := check(entry.Entry); err != nil {
			return nil, err
		}
		listed[entry.Path] = entry.Entry
		l := byArchive[entry.Archive]
		if l == nil {
			l = &layer{}
			layers = append(layers, l)
		}
		if entry.Archive != "" {
			byArchive[entry.Archive] = l
		}
		l.entries, l.size = append(l.entries, entry), l.size+entry.Size
	}

	slices.SortStableFunc(layers, func(a, b *layer) int { return cmp.Compare(b.size, a.size) })
	own := 0
	for own < min(len(layers), maxLayers-1) && layers[own].size >= minOwnLayer {
		own++
	}
	rest := &layer{}
	for _, l := range layers[own:] {
		rest.entries = append(rest.entries, l.entries...)
	}
	slices.SortFunc(rest.entries, func(a, b bundle.Entry) int { return strings.Compare(a.Path, b.Path) })
	layers = append(layers[:own], rest)

	for _, l := range layers {
		l.dirs = map[string]layout.Entry{}
		for _, entry := range l.entries {
			dir := entry.Path
			if entry.Type != layout.Dir {
				dir = path.Dir(dir)
			}
			for ; dir != "/" && l.dirs[dir].Path == ""; dir = path.Dir(dir) {
				l.dirs[dir] = cmp.Or(listed[dir], layout.Entry{Path: dir, Type: layout.Dir, Mode: 0o755})
			}
		}
	}
	return layers, nil
}

func check(entry layout.Entry) error {
	if strings.Contains(entry.Path, "/.wh.") {
		return failure.Input.Errorf("%s cannot be in an image, where a name that starts with .wh. deletes a file; rename it, or leave out --format image", entry.Path)
	}
	_, err := header(entry)
	return err
}

// contentless lists the layer's directories, parents first, and then its symbolic links.
func (l *layer) contentless() []layout.Entry {
	var entries []layout.Entry
	for _, dir := range slices.Sorted(maps.Keys(l.dirs)) {
		entries = append(entries, l.dirs[dir])
	}
	for _, entry := range l.entries {
		if entry.Type == layout.Symlink {
			entries = append(entries, entry.Entry)
		}
	}
	return entries
}

var compressedSuffixes = []string{".zst", ".tzst", ".gz", ".tgz", ".bz2", ".xz", ".lz4", ".zip", ".rpm"}

// incompressible reports whether the layer is one file that is compressed already, or holds images' layers.
func (l *layer) incompressible() bool {
	return len(l.entries) == 1 && (len(l.entries[0].Tar) > 0 || slices.Contains(compressedSuffixes, path.Ext(l.entries[0].Path)))
}
