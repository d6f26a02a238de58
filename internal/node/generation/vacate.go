package generation

import (
	"path"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// leaveNothingBehind deals with two things that outlast the files of a generation.
func (r *run) leaveNothingBehind(w *work) error {
	for _, name := range w.emptied {
		if err := r.disk.PutFile(name, 0o600, []byte(rke2.AbsentManifest)); err != nil {
			return err
		}
	}
	// Whoever made the file, this release would skip archives with it, and then let the kubelet collect their images.
	if cache := layout.ImageCache().Path; !w.to.has(cache) && !w.to.RKE2.KeepsCachedImagesPinned() {
		return r.disk.Remove(cache)
	}
	return nil
}

// clearWay removes what an older generation has as a file where this one needs a folder, or the reverse.
func (r *run) clearWay(f file) error {
	dir := path.Dir(f.Path)
	if f.Type == layout.Dir {
		dir = f.Path
	} else if info, _ := r.disk.Lstat(f.Path); info != nil && info.IsDir() {
		return r.removeTree(f.Path)
	}
	if name, ok := r.fileInWay(dir); ok {
		return r.disk.Remove(name)
	}
	return nil
}

// removeTree removes a folder that holds nothing but folders and paths of ours.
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

// vacate gives up the paths that only older or interrupted generations have.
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
		// Plugins come back at paths that were ours, and a rerun must not remove those again.
		if err := r.save(); err != nil {
			return err
		}
		if err := r.releasePlugins(link); err != nil {
			return err
		}
		delete(r.state.Owned, link)
	}
	return r.removeFolders()
}
