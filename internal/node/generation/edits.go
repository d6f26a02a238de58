package generation

import (
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// editsDir keeps every edited file that a switch has replaced or removed. Nothing prunes it.
const editsDir = "/var/lib/bundler/edits"

// edited reports whether the path holds a file or link that is not as bundler left it, or as it was about to.
func (r *run) edited(name string) bool {
	info, _ := r.disk.Lstat(name)
	if info == nil || typeOf(info) != layout.File && typeOf(info) != layout.Symlink {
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

// planEdits finds the edits that the switch would destroy. Archives, packages and CNI plugins are not edited, only damaged or overwritten.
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
	for _, f := range w.writes {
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
		// What a cut switch has put back from before bundler is no edit.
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

// contentOf hashes a file, or the target of a link.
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
