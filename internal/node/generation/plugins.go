package generation

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
)

// asideSuffix is appended to the name of a real bin directory when the symlink replaces it.
const asideSuffix = ".before-bundler"

func pluginLink(cni *bundle.CNI) string { return path.Join(cni.Root, "bin") }

func pluginDir(cni *bundle.CNI) string { return path.Join(cni.Root, cni.Version) }

func isPluginLink(g *generation, name string) bool { return g.CNI != nil && name == pluginLink(g.CNI) }

// switchPlugins points the bin symlink at the new plugins, unless link is nil. Other software's plugins are hard-linked
// into the new directory first, and removed from the old one last, so that a crash loses none.
func (r *run) switchPlugins(cni *bundle.CNI, link *file) error {
	if cni == nil {
		return nil
	}
	bin, dir := pluginLink(cni), pluginDir(cni)
	if link != nil {
		if err := r.movePlugins(bin, dir, *link); err != nil {
			return err
		}
	}
	left, err := r.asides(bin)
	for _, name := range slices.Sorted(maps.Keys(r.state.Owned)) {
		if r.state.Owned[name].Type == layout.Dir && path.Dir(name) == cni.Root && name != dir {
			left = append(left, name)
		}
	}
	for _, old := range left {
		if err == nil {
			err = r.removeMoved(old, dir)
		}
	}
	return err
}

func (r *run) movePlugins(bin, dir string, link file) error {
	asides, err := r.asides(bin)
	if err != nil {
		return err
	}
	info, err := r.disk.Lstat(bin)
	if err != nil {
		return err
	}
	sources := []string{bin}
	if info == nil {
		// Either replacing a real directory was interrupted, or somebody removed the symlink.
		sources = slices.Clone(asides)
		if current := r.state.Current; current != nil && current.CNI != nil {
			sources = append([]string{pluginDir(current.CNI)}, sources...)
		}
	} else if target, err := r.disk.Readlink(bin); err == nil && !path.IsAbs(target) {
		// Use the target's path, since that is how state.Owned lists the plugins.
		sources = []string{path.Join(path.Dir(bin), target)}
	}
	for _, source := range sources {
		if err := r.linkForeign(source, dir); err != nil {
			return err
		}
	}
	if info != nil && typeOf(info) != layout.Symlink {
		aside := bin + asideSuffix
		for slices.Contains(asides, aside) {
			aside += asideSuffix
		}
		if err := r.disk.Rename(bin, path.Base(aside)); err != nil {
			return err
		}
	}
	return r.place(link)
}

// asides lists the real bin directories that were renamed to make way for the symlink, oldest first.
func (r *run) asides(bin string) (names []string, err error) {
	entries, err := r.disk.List(path.Dir(bin))
	for _, entry := range entries {
		if name := path.Join(path.Dir(bin), entry.Name()); strings.ReplaceAll(entry.Name(), asideSuffix, "") == path.Base(bin) && name != bin {
			names = append(names, name)
		}
	}
	return names, err
}

// foreignEntries lists other software's entries in from, except those that a pinned plugin in to replaces.
func (r *run) foreignEntries(from, to string) ([]os.DirEntry, error) {
	source, err := r.disk.Follow(from)
	if err != nil {
		return nil, err
	}
	if target, err := r.disk.Follow(to); err != nil || target == source || rootdir.Beneath(target, source) {
		return nil, err
	}
	entries, err := r.disk.List(from)
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		_, ours := r.state.Owned[from+"/"+entry.Name()]
		_, pinned := r.state.Owned[to+"/"+entry.Name()]
		return (ours || pinned) && !entry.IsDir() || entry.Name() == rootdir.TempName
	}), err
}

// linkForeign hard-links other software's files from one directory into another, which keeps their SELinux labels.
func (r *run) linkForeign(from, to string) error {
	entries, err := r.foreignEntries(from, to)
	for _, entry := range entries {
		source, target := from+"/"+entry.Name(), to+"/"+entry.Name()
		switch {
		case err != nil:
		case !entry.IsDir():
			err = r.disk.Link(source, target)
		default:
			if err = r.disk.Copy(source, target); err == nil {
				err = r.linkForeign(source, target)
			}
		}
	}
	return err
}

// removeMoved removes from old the foreign files that dir has too. It then removes old, if that is empty and not ours.
func (r *run) removeMoved(old, dir string) error {
	entries, err := r.foreignEntries(old, dir)
	for _, entry := range entries {
		source, target := old+"/"+entry.Name(), dir+"/"+entry.Name()
		switch {
		case err != nil:
		case entry.IsDir():
			err = r.removeMoved(source, target)
		case r.sameFile(source, target):
			err = r.disk.Remove(source)
		}
	}
	if err == nil {
		err = r.disk.Remove(old + "/" + rootdir.TempName)
	}
	_, ours := r.state.Owned[old]
	if info, _ := r.disk.Lstat(old); err != nil || ours || info == nil || !info.IsDir() {
		return err
	}
	if moved, err := r.disk.Lstat(dir); moved == nil {
		return err
	}
	return r.disk.Remove(old)
}

// sameFile compares mode and content. After an error it reports false, so that both files are kept.
func (r *run) sameFile(a, b string) bool {
	first, _ := r.disk.Lstat(a)
	second, _ := r.disk.Lstat(b)
	switch {
	case first == nil || second == nil || first.Mode() != second.Mode():
		return false
	case os.SameFile(first, second):
		return true
	case typeOf(first) == layout.Symlink, typeOf(first) == layout.File:
		x, err1 := r.contentOf(a)
		y, err2 := r.contentOf(b)
		return err1 == nil && err2 == nil && x == y
	}
	return false
}

// releasePlugins runs once the pinned plugins are gone. It puts back the plugins that they replaced, and removes the
// symlink only if its directory is empty.
func (r *run) releasePlugins(bin string) error {
	asides, err := r.asides(bin)
	for _, aside := range asides {
		if err == nil {
			err = r.linkForeign(aside, bin)
		}
		if err == nil {
			err = r.removeMoved(aside, bin)
		}
	}
	if err != nil {
		return err
	}
	if held, err := r.disk.List(bin); len(held) > 0 || err != nil {
		return err
	}
	return r.disk.Remove(bin)
}
