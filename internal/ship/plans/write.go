package plans

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const plansFile = "plans.yaml"

// output is the directory that gets the Plans and their image. It may also be a build's output directory.
type output struct {
	dir     string
	guard   userfile.Guard
	archive bool
}

func (o output) check(ctx context.Context) error {
	err := artifact.CheckReplace(ctx, o.guard, artifact.KindRollout.Dir(o.dir), artifact.KindRollout)
	return errors.Join(err, o.guard.CheckFile(filepath.Join(o.dir, plansFile), Objection))
}

func (o output) write(ctx context.Context, rollout Rollout, content Content, signers []*sign.Signer) (Result, error) {
	layout, err := oci.NewWriter(artifact.KindRollout.Dir(o.dir))
	if err != nil {
		return Result{}, err
	}
	defer layout.Abort()
	scratch, err := oci.NewScratch(o.dir)
	if err != nil {
		return Result{}, err
	}
	defer scratch.Close()
	blobs, err := store.Open(filepath.Join(scratch.Dir, "blobs"))
	if err != nil {
		return Result{}, err
	}
	defer blobs.Close()

	image, err := NewImage(ctx, blobs, content)
	if err != nil {
		return Result{}, err
	}
	if err := image.AddTo(layout); err != nil {
		return Result{}, err
	}
	if err := artifact.PrepareSigned(ctx, layout, image.Index, signers); err != nil {
		return Result{}, err
	}
	rollout.Image.Digest = image.Index.Digest
	result := Result{Rollout: rollout, Carries: content.Carries, Plans: filepath.Join(o.dir, plansFile), Image: artifact.KindRollout.Dir(o.dir)}
	result.Arches = slices.Sorted(maps.Keys(content.Programs))
	for _, s := range content.Sites {
		result.Sites = append(result.Sites, *s.Summary())
	}

	if o.archive {
		for _, arch := range result.Arches {
			// Each image gets a new name, since RKE2 may skip an archive whose name it has seen.
			name := fmt.Sprintf("bundler-rollout.linux-%s.%s.tar", arch, store.BlobOf([]byte(rollout.Image.String())).Digest.Short())
			if err := writeSynced(filepath.Join(scratch.Dir, name), func(w io.Writer) error { return image.WriteArchive(ctx, w, rollout.Image, arch) }); err != nil {
				return Result{}, err
			}
			result.Archives = append(result.Archives, filepath.Join(o.dir, name))
		}
	}
	text, err := rollout.YAML()
	if err != nil {
		return Result{}, err
	}
	if err := writeSynced(filepath.Join(scratch.Dir, plansFile), func(w io.Writer) error { _, err := w.Write(text); return err }); err != nil {
		return Result{}, err
	}
	return result, o.publish(ctx, layout, scratch.Dir, result)
}

// publish moves everything into place together. The Plans go last, so that they never name an image that is not there.
func (o output) publish(ctx context.Context, layout *oci.Writer, scratch string, result Result) error {
	steps := []userfile.Step{layout.Publish}
	for _, path := range append(slices.Clone(result.Archives), result.Plans) {
		staged, objection := filepath.Join(scratch, filepath.Base(path)), Objection
		if path != result.Plans {
			objection = unlessCopyOf(ctx, staged)
		}
		if err := o.guard.CheckFile(path, objection); err != nil {
			return err
		}
		steps = append(steps, userfile.Replace(staged, path))
	}
	if err := userfile.Together(steps...); err != nil {
		return err
	}
	return layout.Finish()
}

// unlessCopyOf lets an archive replace only a copy of itself. Its name follows from its image, so any other content is somebody else's.
func unlessCopyOf(ctx context.Context, staged string) userfile.Objection {
	return func(path string) string {
		want, err := diskfile.Digest(ctx, staged, nil)
		got, unread := diskfile.Digest(ctx, path, nil)
		if err != nil || unread != nil || got != want {
			return "is not the archive of this image"
		}
		return ""
	}
}

func writeSynced(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Sync(), file.Close())
}
