package generation

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/node/nodestate"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// savedPath is where the file that was at name before bundler is kept.
func savedPath(name string) string {
	base := path.Base(name)
	return savedDir + "/" + store.BlobOf([]byte(name)).Digest.Short() + "-" + base[:min(len(base), 200)]
}

// checkOccupant decides whether what is at an entry's path, or above it, must be saved or stops the switch.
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
			return failure.Input.Errorf("the bundle has a directory at %s, where this node has a file; move that away", f.Path)
		}
	case f.Path == layout.ImagesDir && info.Mode().Type() == fs.ModeSymlink:
		return failure.Input.Errorf("%s is a link, through which RKE2 does not find its runtime image; make it a directory or a bind mount", f.Path)
	case f.Type == layout.Dir, isImageCache(f.Path):
	case isPluginLink(w.to, f.Path):
		if info.IsDir() {
			r.Warnf("%s becomes a link to the pinned plugins; other software's plugins move with it, and those that the bundle replaces stay in %[1]s%s", f.Path, asideSuffix)
		}
	case info.IsDir():
		return r.checkReplaceable(f, f.Path)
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

// checkReplaceable allows a file to replace a directory only if everything in that is ours to remove.
func (r *run) checkReplaceable(f file, dir string) error {
	entries, err := r.disk.List(dir)
	for _, entry := range entries {
		name := dir + "/" + entry.Name()
		if owned, ours := r.state.Owned[name]; err == nil && entry.IsDir() {
			err = r.checkReplaceable(f, name)
		} else if (!ours || owned.Saved) && entry.Name() != rootdir.TempName {
			return failure.Input.Errorf("the bundle has a %s at %s, where this node has a directory that holds %s; move that away", f.Type, f.Path, name)
		}
	}
	return err
}

func (r *run) warnDisplaced(to *generation, name string) error {
	note := ""
	if name == rke2.ConfigFile {
		text, err := r.Host.Read(name)
		if err != nil {
			return err
		}
		// checkHost has already reported a file that is not valid YAML.
		settings, _ := host.ParseConfig(name, text)
		lost := slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(key string) bool {
			return to.sets(key) || key == tokenKey && to.sets(tokenFileKey)
		})
		if len(lost) > 0 {
			note = "; these settings are lost unless you add them to rke2.config: " + strings.Join(lost, ", ")
		}
	}
	r.Warnf("%s was here before bundler; it is saved as %s, and is put back once no bundle has that path%s", name, savedPath(name), note)
	return nil
}

// editsDir keeps every edited file that a switch has replaced or removed. Nothing prunes it.
const editsDir = "/var/lib/bundler/edits"

// edited reports whether a file or symlink matches neither the current generation nor that of an unfinished switch.
func (r *run) edited(name string) bool {
	info, _ := r.disk.Lstat(name)
	if info == nil || r.state.Owned[name].Secret || typeOf(info) != layout.File && typeOf(info) != layout.Symlink {
		return false
	}
	return !slices.ContainsFunc([]*generation{r.state.Current, r.state.unfinished()}, func(g *generation) bool {
		f, has := g.find(name)
		if !has || f.Type != typeOf(info) {
			return false
		}
		if f.Type == layout.Symlink {
			link, _ := r.disk.Readlink(name)
			return link == f.Link
		}
		blob, _ := r.disk.Hash(name)
		return info.Size() == f.Size && (f.Size == 0 || blob == f.Content())
	})
}

// planEdits warns of displaced files, and lists the edited ones that the switch would destroy. A changed archive,
// package or CNI plugin is not an edit, and is not saved.
func (r *run) planEdits(w *work) error {
	for _, name := range w.differing {
		if err := r.warnDisplaced(w.to, name); err != nil {
			return err
		}
	}
	from := r.state.Current
	if from == nil || r.StageOnly {
		return nil
	}
	replaced := r.obsolete(w.to)
	for _, f := range slices.Concat(w.writes, w.secretWrites) {
		replaced = append(replaced, f.Path)
	}
	for _, name := range slices.Sorted(slices.Values(replaced)) {
		f, managed := from.find(name)
		payload := rootdir.Beneath(name, layout.ImagesDir) || rootdir.Beneath(name, bundle.RepoDir) || from.CNI != nil && rootdir.Beneath(name, from.CNI.Root)
		if !managed || f.Type == layout.Dir || payload || !r.edited(name) {
			continue
		}
		blob, err := r.contentOf(name)
		if err != nil {
			return nodestate.NeedsOwner(err)
		}
		// An interrupted switch may have put back the file from before bundler, which is not an edit.
		if original, _ := r.contentOf(savedPath(name)); original == blob {
			continue
		}
		// The name depends on the content, so a rerun saves nothing twice and a later edit replaces no earlier one.
		base := path.Base(savedPath(name))
		edit := Edit{Path: name, Saved: editsDir + "/" + blob.Digest.Short() + "-" + base}
		w.Edits = append(w.Edits, edit)
		w.need(edit.Saved, blob.Size)
	}
	return nil
}

// contentOf hashes a file's content, or a symlink's target path.
func (r *run) contentOf(name string) (store.Blob, error) {
	if link, err := r.disk.Readlink(name); err == nil {
		return store.BlobOf([]byte(link)), nil
	}
	return r.disk.Hash(name)
}

func (r *run) saveEdits(w *work) error {
	for _, edit := range w.Edits {
		if err := r.makePrivate(editsDir); err != nil {
			return err
		}
		if err := r.disk.Copy(edit.Path, edit.Saved); err != nil {
			return err
		}
		r.Warnf("%s was edited on this node, and the switch undoes that; the edited file is saved as %s", edit.Path, edit.Saved)
	}
	return nil
}
