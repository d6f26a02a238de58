package generation

import (
	"maps"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// claim saves other people's files at the paths of files, and records those paths
// as ours, with the folders that they will need. The caller saves the state.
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
		// The old type stays on record until what has it is gone.
		if !ours || owned.Type == layout.Dir {
			owned.Type = f.Type
		}
		owned.Plugins = isPluginLink(w.to, f.Path)
		r.state.Owned[f.Path] = owned
		if f.Type == layout.Dir {
			dirs = append(dirs, f.Path)
		} else {
			dirs = append(dirs, path.Dir(f.Path))
		}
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

// fileInWay finds a file or link of ours where dir, or a folder above it, must be.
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

// sweep removes what a crash left half written, in every folder on the way to a path of ours.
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

// removeFolders removes the empty folders that we made, other than those which an entry asks for.
func (r *run) removeFolders() error {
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
