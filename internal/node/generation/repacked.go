package generation

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// A node that takes one of RKE2's image archives from a patch packs it anew. The file keeps its path, which names the
// bundle's archive, so RKE2's import cache still sees another name exactly when the images change. Its Digest and Size
// are those of the bytes on the node, which is all that a program that knows no patches needs in order to check it.

// asInBundle returns the file with the bundle's digest and size.
func (f file) asInBundle() file {
	return f.withContent(cmp.Or(f.StandsFor, f.Content()))
}

// withContent returns the file with other bytes that hold the same images.
func (f file) withContent(blob store.Blob) file {
	f.StandsFor = cmp.Or(f.StandsFor, f.Content())
	if f.StandsFor == blob {
		f.StandsFor = store.Blob{}
	}
	f.Digest, f.Size = blob.Digest, blob.Size
	return f
}

// asInBundle returns the content as it would be had no patch made any of it.
func (c content) asInBundle() content {
	c.Files = slices.Clone(c.Files)
	for i, f := range c.Files {
		c.Files[i] = f.asInBundle()
	}
	return c
}

func (f file) mayBeRepacked() bool {
	return f.Recipe == "" && bundlepatch.CanRepack(bundle.Entry{Entry: f.Entry})
}

// versionsOf returns the file with each content that a generation has for it, the active generation's first.
func (r *run) versionsOf(f file) (versions []file) {
	if !f.mayBeRepacked() {
		return nil
	}
	for _, other := range r.state.archivesFor(f.asInBundle().Digest) {
		versions = append(versions, f.withContent(other.Content()))
	}
	return versions
}

// archivesFor returns the generations' files that are, or stand for, the image archive with this digest.
func (s *state) archivesFor(digest store.Digest) (files []file) {
	for _, g := range s.generations() {
		for _, f := range g.Files {
			if inImages(f.Path) && f.Recipe == "" && f.Size > 0 && (f.asInBundle().Digest == digest || f.lostLinkTo(digest)) {
				files = append(files, f)
			}
		}
	}
	return files
}

// lostLinkTo reports whether the file was packed for the archive with this digest, and has lost its StandsFor. That
// happens when a program that knows no patches rewrites the state. The path still has the start of the digest.
func (f file) lostLinkTo(digest store.Digest) bool {
	return f.StandsFor.Digest == "" && f.mayBeRepacked() && f.Digest.Short() != digest.Short() &&
		strings.HasSuffix(f.Path, "."+digest.Short()+".tar.zst")
}

// relink gives StandsFor back to the files that have lost their link to one of the bundle's archives.
func (s *state) relink(archive store.Blob) {
	for _, g := range s.generations() {
		for i, f := range g.Files {
			if f.lostLinkTo(archive.Digest) {
				g.Files[i].StandsFor = archive
			}
		}
	}
}

// intactVersion is verifyPooled that may return another version of a damaged archive, as after a repair that was made
// for another generation.
func (r *run) intactVersion(f file) (file, fs.FileInfo, error) {
	tried := map[string]bool{}
	for _, version := range append([]file{f}, r.versionsOf(f)...) {
		if tried[version.pooled()] {
			continue
		}
		tried[version.pooled()] = true
		if info, err := r.verifyPooled(version); info != nil || err != nil {
			return version, info, err
		}
	}
	return f, nil, nil
}

// poolRepacked adds an archive whose digest is not known until it has been written, and returns its content.
func (r *run) poolRepacked(f file, content io.Reader) (store.Blob, error) {
	unnamed := f.asInBundle().pooled() + ".repacked"
	var hasher store.Hasher
	if err := r.disk.Put(layout.NewFile(unnamed, poolMode, store.Blob{}), io.TeeReader(content, &hasher)); err != nil {
		return store.Blob{}, err
	}
	return hasher.Blob(), r.disk.Rename(unnamed, path.Base(f.withContent(hasher.Blob()).pooled()))
}

// replaceContent makes the plan use the pool's new version of an archive, in place of the one that it lacked.
func (r *run) replaceContent(w *work, lacked file, blob store.Blob) {
	for i, f := range w.to.Files {
		if f.pooled() != lacked.pooled() || f.Content() == blob {
			continue
		}
		version := f.withContent(blob)
		at := slices.IndexFunc(w.writes, func(write file) bool { return write.Path == f.Path })
		switch {
		case at >= 0:
			w.writes[at] = version
		case !r.StageOnly || r.stages(f):
			w.writes = append(w.writes, version)
			w.change(f.Path, false)
		case w.to.is(r.state.Current):
			// Staging leaves the installed file alone, so the active generation must go on describing it.
			continue
		}
		w.to.Files[i] = version
	}
}
