package generation

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// savedPath is where the file that was at name before us is kept.
func savedPath(name string) string {
	base := path.Base(name)
	return savedDir + "/" + store.BlobOf([]byte(name)).Digest.Short() + "-" + base[:min(len(base), 200)]
}

// checkOccupant looks at what somebody else has at an entry's path, or on the way to it.
func (r *run) checkOccupant(w *work, f file, problem string) error {
	if problem == missing {
		return r.checkParents(f.Path)
	}
	info, err := r.disk.Lstat(f.Path)
	if info == nil {
		return err
	}
	owned, ours := r.state.Owned[f.Path]
	switch {
	case f.Type == layout.Dir && problem != "" && !info.IsDir() && (!ours || owned.Type == layout.Dir || owned.Saved):
		if target, err := r.disk.Stat(f.Path); err != nil || !target.IsDir() {
			return failure.Input.Errorf("the bundle has a folder at %s, where this node has a file; move that away", f.Path)
		}
	case f.Path == layout.ImagesDir && info.Mode().Type() == fs.ModeSymlink:
		return failure.Input.Errorf("%s is a link, through which RKE2 does not find its runtime image; make it a folder or a bind mount", f.Path)
	case f.Type == layout.Dir, isImageCache(f.Path):
	case isPluginLink(w.to, f.Path):
		if info.IsDir() {
			r.Warnf("%s becomes a link to the pinned plugins; other software's plugins move with it, and those that the bundle replaces stay in %[1]s%s", f.Path, asideSuffix)
		}
	case info.IsDir():
		return r.checkVacated(f)
	case ours, problem == "" && f.linked(), r.emptied(f.Path):
	default:
		w.displaced[f.Path] = true
		w.need(savedPath(f.Path), info.Size())
		if problem != "" {
			w.differing = append(w.differing, f.Path)
		}
	}
	return nil
}

// emptied reports whether the path holds a manifest that a switch has left with no objects.
func (r *run) emptied(name string) bool {
	if addonAt(name) == "" {
		return false
	}
	blob, _ := r.disk.Hash(name)
	return blob.Digest == absentDigest
}

func (r *run) checkParents(name string) error {
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		info, err := r.disk.Stat(dir)
		if owned, ours := r.state.Owned[dir]; info != nil && !info.IsDir() && (!ours || owned.Saved) {
			return failure.Input.Errorf("the bundle holds %s, but on this node %s is a file; move that away", name, dir)
		}
		if info != nil || err != nil {
			return err
		}
	}
	return nil
}

// checkVacated accepts a folder in a file's place only if all that it holds is ours to remove.
func (r *run) checkVacated(f file) error {
	var walk func(dir string) error
	walk = func(dir string) error {
		entries, err := r.disk.List(dir)
		for _, entry := range entries {
			name := dir + "/" + entry.Name()
			if owned, ours := r.state.Owned[name]; err == nil && entry.IsDir() {
				err = walk(name)
			} else if (!ours || owned.Saved) && entry.Name() != rootdir.TempName {
				return failure.Input.Errorf("the bundle has a %s at %s, where this node has a folder that holds %s; move that away", f.Type, f.Path, name)
			}
		}
		return err
	}
	return walk(f.Path)
}

func (r *run) warnDisplaced(to *generation, name string) error {
	note := ""
	if name == rke2.ConfigFile {
		text, err := r.Host.Files().Read(name)
		if err != nil {
			return err
		}
		// The check of the host names a file that is not YAML.
		settings, _ := host.ParseConfig(name, text)
		lost := slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(key string) bool {
			return to.sets(key) || key == tokenKey && to.sets(tokenFileKey)
		})
		if len(lost) > 0 {
			note = "; these settings are lost unless you add them to rke2.config: " + strings.Join(lost, ", ")
		}
	}
	r.Warnf("%s was here before bundler; it is saved as %s, and comes back when no generation has the path%s", name, savedPath(name), note)
	return nil
}
