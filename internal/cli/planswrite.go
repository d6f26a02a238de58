package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/plans"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	plansFile = "plans.yaml"
	// rolloutDir is not "image", so that the output may be a build's folder.
	rolloutDir = "rollout"
)

func (o *plansOptions) checkOutputs(ctx context.Context, guard userfile.Guard) error {
	err := checkLayout(ctx, guard, filepath.Join(o.output, rolloutDir), cmdutil.KindRollout)
	return errors.Join(err, guard.CheckFile(filepath.Join(o.output, plansFile), plans.Objection))
}

// write replaces an earlier run's output only once all is whole, the Plans last. It returns the archives' paths.
func (o *plansOptions) write(ctx context.Context, con *cmdutil.Console, content plans.Content, signers []*sign.Signer, guard userfile.Guard) (archives []string, _ error) {
	layout, err := oci.NewWriter(filepath.Join(o.output, rolloutDir))
	if err != nil {
		return nil, err
	}
	defer layout.Abort()
	scratch, err := oci.NewScratch(o.output)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	blobs, err := store.Open(filepath.Join(scratch.Dir, "blobs"))
	if err != nil {
		return nil, err
	}
	defer blobs.Close()

	con.Stepf("Writing the image")
	image, err := plans.NewImage(ctx, blobs, content)
	if err != nil {
		return nil, err
	}
	if err := image.AddTo(layout); err != nil {
		return nil, err
	}
	if err := prepareSigned(ctx, layout, image.Index, signers); err != nil {
		return nil, err
	}
	o.rollout.Image.Digest = image.Index.Digest

	var files []string
	if o.archive {
		for _, arch := range slices.Sorted(maps.Keys(content.Programs)) {
			// RKE2 may skip an archive whose name it has seen.
			name := fmt.Sprintf("bundler-rollout.linux-%s.%s.tar", arch, store.BlobOf([]byte(o.rollout.Image.String())).Digest.Short())
			if err := writeSynced(filepath.Join(scratch.Dir, name), func(w io.Writer) error { return image.WriteArchive(ctx, w, o.rollout.Image, arch) }); err != nil {
				return nil, err
			}
			files, archives = append(files, name), append(archives, filepath.Join(o.output, name))
		}
	}
	text, err := o.rollout.YAML()
	if err != nil {
		return nil, err
	}
	if err := writeSynced(filepath.Join(scratch.Dir, plansFile), func(w io.Writer) error { _, err := w.Write(text); return err }); err != nil {
		return nil, err
	}

	steps := []userfile.Step{layout.Publish}
	for _, name := range append(files, plansFile) {
		staged, path := filepath.Join(scratch.Dir, name), filepath.Join(o.output, name)
		objection := plans.Objection
		if name != plansFile {
			objection = unlessCopyOf(ctx, staged)
		}
		if err := guard.CheckFile(path, objection); err != nil {
			return nil, err
		}
		steps = append(steps, userfile.Replace(staged, path))
	}
	if err := userfile.Together(steps...); err != nil {
		return nil, err
	}
	return archives, layout.Finish()
}

// unlessCopyOf objects to any content but that of staged. An archive's name follows from its image, so ours is the same.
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
