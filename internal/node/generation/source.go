package generation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// source is where a new generation's content comes from.
type source struct {
	digest store.Digest
	// bundle is nil if the pool stands in for it. platform then has only its Config.
	bundle    *bundle.Bundle
	platform  *bundle.Platform
	generated map[string][]byte
	// accepted lists the traits that --reconfigure has already let this bundle change.
	accepted []Trait
	// job is nil unless some of the content comes from a patch.
	job *bundlepatch.Job
}

// generates reports whether the node makes the file's content. An original has the path of a generated file, but not
// its content.
func (s source) generates(f file) bool {
	data, ok := s.generated[f.Path]
	return ok && store.BlobOf(data) == f.Content()
}

// read passes the content of each of files to use, and verifies the rest of the bundle in the same pass. Damaged
// content gives use a read error before EOF. form is that of the archives which a patch repacks.
func (s source) read(ctx context.Context, role rke2.Role, files []file, form bundlepatch.Form, use func(file, io.Reader) error) error {
	wanted := map[string]file{}
	for _, f := range files {
		if !s.generates(f) {
			wanted[f.Path] = f
		} else if err := use(f, bytes.NewReader(s.generated[f.Path])); err != nil {
			return err
		}
	}
	if s.bundle == nil {
		return nil
	}
	var entries []bundle.Entry
	hashed := map[store.Digest]bool{}
	for _, entry := range s.platform.Entries {
		if _, ok := wanted[entry.Path]; ok && entry.For(role) {
			entries = append(entries, entry)
			for _, layer := range entry.Layers() {
				hashed[layer] = true
			}
		}
	}
	if err := s.contents(ctx, entries, form, func(entry bundle.Entry, content io.Reader) error { return use(wanted[entry.Path], content) }); err != nil {
		return err
	}
	graph, _, err := oci.WalkSigned(ctx, s.bundle.Source, s.bundle.Root)
	for _, blob := range graph.Blobs {
		if err == nil && !hashed[blob.Digest] && !oci.Omits(s.bundle.Source, blob.Digest) {
			err = oci.CopyBlob(ctx, io.Discard, s.bundle.Source, blob)
		}
	}
	return err
}

func (s source) contents(ctx context.Context, entries []bundle.Entry, form bundlepatch.Form, use func(bundle.Entry, io.Reader) error) error {
	if s.job == nil {
		return s.platform.Contents(ctx, entries, use)
	}
	return s.job.Contents(ctx, entries, form, use)
}

// repacks reports whether the source gives another archive with the file's images, and not the bundle's.
func (s source) repacks(f file) bool { return s.job.Repacks(bundle.Entry{Entry: f.asInBundle().Entry}) }

// originals reads the bundle's own files for tailoring, which happens before the pool is filled.
func (r *run) originals(ctx context.Context, from source) tailor.Reader {
	return func(entry bundle.Entry) ([]byte, error) {
		f := file{Entry: entry.Entry}
		data, intact := r.readPooled(f)
		switch {
		case intact:
			return data, nil
		case from.bundle == nil:
			return nil, errNotPooled(f, from.platform.Name, from.digest)
		}
		entries := []bundle.Entry{entry}
		platform, err := r.borrow(ctx, from, entries)
		if err != nil {
			return nil, err
		}
		err = platform.Contents(ctx, entries, func(_ bundle.Entry, content io.Reader) (err error) {
			data, err = io.ReadAll(content)
			return err
		})
		return data, explainDamage(err)
	}
}

// readPooled returns the pool's copy of a small file, and whether it is there and intact.
func (r *run) readPooled(f file) ([]byte, bool) {
	if f.Size == 0 {
		return nil, true
	}
	data, err := r.disk.ReadFile(f.pooled())
	return data, err == nil && store.BlobOf(data) == f.Content()
}

// gather makes sure that the source can give what the pool lacks.
func (r *run) gather(ctx context.Context, from *source, w *work) (err error) {
	lacking := slices.DeleteFunc(slices.Clone(w.unpooled), from.generates)
	if from.bundle == nil {
		w.unpooled = slices.DeleteFunc(w.unpooled, func(f file) bool { return !from.generates(f) })
		return w.checkWritable(lacking)
	}
	paths := map[string]bool{}
	for _, f := range lacking {
		paths[f.Path] = true
	}
	entries := slices.DeleteFunc(slices.Clone(from.platform.Entries), func(e bundle.Entry) bool { return !paths[e.Path] || !e.For(w.to.Role) })
	if from.platform, err = r.borrow(ctx, *from, entries); err != nil {
		return err
	}
	return r.planPatch(ctx, from, entries, w)
}

// checkWritable refuses to go on without content that must be written. Any other damage to the pool does not matter.
func (w *work) checkWritable(lacking []file) error {
	for _, f := range lacking {
		if slices.ContainsFunc(w.writes, func(write file) bool { return write.pooled() == f.pooled() }) {
			return errNotPooled(f, w.to.Name, w.to.Digest)
		}
	}
	return nil
}

func errNotPooled(f file, name string, digest store.Digest) error {
	return failure.Verification.Errorf("the node's copy of %s, %s, is missing or damaged, and nothing was changed; apply the bundle %s (%s) again, with --allow-older if it is older",
		f.Path, f.pooled(), name, digest)
}

// explainDamage adds the remedy to an error from reading a damaged bundle.
func explainDamage(err error) error {
	if kind, _ := failure.KindOf(err); kind == failure.Verification {
		return fmt.Errorf("%w\nthis copy of the bundle is damaged, and the node is unchanged; apply a good copy", err)
	}
	return err
}
