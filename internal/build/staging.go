package build

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/treeimage"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/provenance"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/sign"
)

// staging keeps a build's outputs in hidden directories until all of them are complete.
type staging struct {
	target
	writers map[artifact.Kind]*oci.Writer
	// scratch holds the disk images. It is nil if there are none.
	scratch    *oci.Scratch
	siteWriter *siteWriter
}

// content is everything that the outputs are made from.
type content struct {
	project
	lock  *lock.Lock
	parts []bundle.Part
	keys  Keys
}

// outputs are complete and signed. Their paths are those that they will have once they are published.
type outputs struct {
	layouts []Layout
	disks   []Disk
	diskSet diskSet
}

// openStaging comes before the downloads, so that a directory which cannot be written fails the build at once.
func openStaging(t target) (_ staging, err error) {
	s := staging{target: t, writers: map[artifact.Kind]*oci.Writer{}, siteWriter: &siteWriter{target: t}}
	for _, kind := range t.layouts {
		writer, err := oci.NewWriter(kind.Dir(t.dir))
		if err != nil {
			return staging{}, errors.Join(err, s.Close())
		}
		s.writers[kind] = writer
	}
	if len(t.disks) > 0 {
		if s.scratch, err = oci.NewScratch(t.dir); err != nil {
			return staging{}, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Close removes whatever has not been published.
func (s staging) Close() (err error) {
	err = s.siteWriter.Close()
	if s.scratch != nil {
		err = errors.Join(err, s.scratch.Close())
	}
	for _, kind := range slices.Backward(s.layouts) {
		if writer := s.writers[kind]; writer != nil {
			writer.Abort()
		}
	}
	return err
}

// write makes and signs every output.
func (s staging) write(ctx context.Context, c content) (out outputs, err error) {
	for _, kind := range s.layouts {
		var root oci.Descriptor
		writer := s.writers[kind]
		switch kind {
		case artifact.KindBundle:
			root, err = bundle.Write(writer, c.sources.Store, c.parts)
		case artifact.KindImage:
			root, err = treeimage.Write(ctx, writer, c.sources.Store, c.parts)
		default:
			// A build with disks always writes the bundle first.
			disks := diskWriter{content: c, staging: s, bundle: out.layouts[0].Root.Digest, update: update.NewWriter(writer)}
			out.diskSet, err = disks.keepOrWrite(ctx)
			out.disks, root = out.diskSet.in(s.dir), out.diskSet.Update
		}
		if kind == artifact.KindUpdate && out.diskSet.kept {
			writer.Abort()
			delete(s.writers, kind)
		} else if err == nil {
			err = c.sign(ctx, writer, kind, root, out.diskSet.Disks)
		}
		if err != nil {
			return outputs{}, err
		}
		out.layouts = append(out.layouts, Layout{Kind: kind, Dir: kind.Dir(s.dir), Root: root})
	}
	return out, nil
}

// sign signs a layout and its provenance. That of an update is also about the disks, which hold the same root.
func (c content) sign(ctx context.Context, writer *oci.Writer, kind artifact.Kind, root oci.Descriptor, disks []Disk) error {
	subjects, isUpdate := []sign.Subject{{Name: c.profile.Name, Digest: root.Digest}}, kind == artifact.KindUpdate
	for _, disk := range disks {
		if isUpdate {
			subjects = append(subjects, sign.Subject{Name: disk.Path, Digest: disk.Digest})
		}
	}
	statement, err := provenance.New(c.profile, c.lock, isUpdate, subjects...)
	if err != nil {
		return err
	}
	return artifact.PrepareSigned(ctx, writer, root, c.keys.Signers, statement)
}

// publish changes all the outputs and the lock, or none of them. It only renames. The bundle and the lock go last, so
// that even a crash in the middle leaves no new bundle beside an old image or disk.
func (s staging) publish(ctx context.Context, p project, r resolved, out outputs) error {
	// The build may have taken long enough for somebody to boot the last disk.
	if err := cmp.Or(ctx.Err(), s.checkDisks(), s.checkKept(out.diskSet)); err != nil {
		return err
	}
	earlier := s.findEarlier(ctx, out.layouts)
	steps := append(earlier.steps(), s.siteWriter.steps()...)
	for _, disk := range out.diskSet.staged {
		more, err := diskfile.Replace(filepath.Join(s.scratch.Dir, disk.Name()), filepath.Join(s.dir, disk.Name()))
		if err != nil {
			return err
		}
		steps = append(steps, more...)
	}
	for _, kind := range slices.Backward(artifact.Built) {
		if writer := s.writers[kind]; writer != nil {
			steps = append(steps, writer.Publish)
		}
	}
	err := userfile.Together(append(steps, p.saveSteps(r)...)...)
	if err != nil {
		return err
	}
	earlier.report(p.Reporter)
	s.siteWriter.report(p.Reporter)
	for _, writer := range s.writers {
		err = errors.Join(err, writer.Finish())
	}
	if err == nil {
		s.recordDisks(ctx, p.sources.Store, out.diskSet)
	}
	return err
}
