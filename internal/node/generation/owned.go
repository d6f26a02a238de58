package generation

import (
	"maps"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// claim saves other software's files at these paths, and marks the paths as ours. The caller saves the state.
func (r *run) claim(w *work, files []file) error {
	var dirs []string
	if r.Token != nil {
		dirs = append(dirs, rke2.ConfigDir)
	}
	for _, f := range files {
		owned, ours := r.state.Owned[f.Path]
		if !ours && w.displaced[f.Path] {
			if err := r.makePrivate(savedDir); err != nil {
				return err
			}
			if err := r.disk.Copy(f.Path, savedPath(f.Path)); err != nil {
				return err
			}
			owned.Saved = true
		}
		// Keep the old type on record until the old entry has been removed.
		if !ours || owned.Type == layout.Dir {
			owned.Type = f.Type
		}
		owned.Plugins = isPluginLink(w.to, f.Path)
		r.state.Owned[f.Path] = owned
		dirs = append(dirs, f.dir())
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		absent, err := r.disk.Missing(dir)
		if err != nil {
			return err
		}
		r.state.Made = append(r.state.Made, absent...)
		if file, ok := r.fileInWay(dir); ok {
			parent, err := r.disk.Follow(path.Dir(file))
			if err != nil {
				return err
			}
			r.state.Made = append(r.state.Made, path.Join(parent, path.Base(file)))
		}
	}
	slices.Sort(r.state.Made)
	r.state.Made = slices.Compact(r.state.Made)
	return nil
}

// fileInWay finds a file or link of ours where dir, or a directory above it, must be.
func (r *run) fileInWay(dir string) (string, bool) {
	for ; dir != "/"; dir = path.Dir(dir) {
		if owned, ours := r.state.Owned[dir]; ours && owned.Type != layout.Dir && !owned.Plugins {
			return dir, true
		}
	}
	return "", false
}

// release removes paths of ours, or puts back what was there before.
func (r *run) release(names []string) error {
	for _, name := range names {
		saved, err := r.disk.Lstat(savedPath(name))
		switch owned := r.state.Owned[name]; {
		case err != nil, owned.Type == layout.Dir, owned.Plugins:
		case owned.Saved && saved != nil:
			err = r.disk.Copy(savedPath(name), name)
		default:
			err = r.disk.Remove(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the temporary entries that a crash may have left in any directory above an owned path.
func (r *run) sweep() error {
	dirs := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(r.state.Owned)), r.state.Made, []string{rke2.TokenFile, savedDir, editsDir}) {
		for ; !dirs[name]; name = path.Dir(name) {
			dirs[name] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := r.disk.Remove(path.Join(dir, rootdir.TempName)); err != nil {
			return err
		}
	}
	return nil
}

// removeEmptyDirs removes the empty directories that we made, other than those which an entry asks for.
func (r *run) removeEmptyDirs() error {
	wanted := map[string]bool{}
	for name, owned := range r.state.Owned {
		if owned.Type == layout.Dir {
			followed, err := r.disk.Follow(name)
			if err != nil {
				return err
			}
			wanted[followed] = true
		}
	}
	var kept []string
	for _, dir := range slices.Backward(r.state.Made) {
		info, err := r.disk.Lstat(dir)
		if info != nil && info.IsDir() && !wanted[dir] {
			if err = r.disk.Remove(dir); err == nil {
				info, err = r.disk.Lstat(dir)
			}
		}
		if err != nil {
			return err
		}
		if info != nil && info.IsDir() {
			kept = append(kept, dir)
		}
	}
	slices.Reverse(kept)
	r.state.Made = kept
	return nil
}

// clearLeftovers empties the manifests in w.emptied, and removes an image cache that would do harm.
func (r *run) clearLeftovers(w *work) error {
	for _, name := range w.emptied {
		if err := r.disk.PutFile(name, 0o600, []byte(rke2.AbsentManifest)); err != nil {
			return err
		}
	}
	// With this file, this version of RKE2 skips archives without pinning their images, and the kubelet may delete those.
	if cache := layout.ImageCache().Path; !w.to.has(cache) && !w.to.RKE2.KeepsCachedImagesPinned() {
		return r.disk.Remove(cache)
	}
	return nil
}

// clearWay removes an older generation's file where this one needs a directory, or its directory where this has a file.
func (r *run) clearWay(f file) error {
	if info, _ := r.disk.Lstat(f.Path); f.Type != layout.Dir && info != nil && info.IsDir() {
		return r.removeTree(f.Path)
	}
	if name, ok := r.fileInWay(f.dir()); ok {
		return r.disk.Remove(name)
	}
	return nil
}

// removeTree removes a directory that holds nothing but directories and paths of ours.
func (r *run) removeTree(dir string) error {
	entries, err := r.disk.List(dir)
	for _, entry := range entries {
		name := dir + "/" + entry.Name()
		if _, ours := r.state.Owned[name]; err == nil && entry.IsDir() {
			err = r.removeTree(name)
		} else if err == nil && (ours || entry.Name() == rootdir.TempName) {
			err = r.disk.Remove(name)
		}
	}
	if err != nil {
		return err
	}
	return r.disk.Remove(dir)
}

// vacate removes the paths that only older or interrupted generations have.
func (r *run) vacate(to *generation) error {
	if err := r.sweep(); err != nil {
		return err
	}
	names := r.obsolete(to)
	if err := r.release(names); err != nil {
		return err
	}
	var links []string
	for _, name := range names {
		if r.state.Owned[name].Plugins {
			links = append(links, name)
		} else {
			delete(r.state.Owned, name)
		}
	}
	for _, link := range links {
		// Save first: the original plugins return to paths that were ours, and a rerun must not remove them again.
		if err := r.save(); err != nil {
			return err
		}
		if err := r.releasePlugins(link); err != nil {
			return err
		}
		delete(r.state.Owned, link)
	}
	return r.removeEmptyDirs()
}

// dir returns the innermost directory that the entry needs.
func (f file) dir() string {
	if f.Type == layout.Dir {
		return f.Path
	}
	return path.Dir(f.Path)
}
