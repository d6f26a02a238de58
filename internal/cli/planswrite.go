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

	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/fleet/plans"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	plansFile = "plans.yaml"
	// rolloutDir is not "image", so that the output may be a build's folder.
	rolloutDir = "rollout"
)

// write replaces an earlier run's output only once all is whole, the Plans last. It returns the archives' paths.
func (o *plansOptions) write(ctx context.Context, con *shell.Console, content plans.Content, signers []*sign.Signer) (archives []string, _ error) {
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
	signatures, err := signAll(ctx, layout, image.Index, signers)
	if err != nil {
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

	if err := layout.Commit(image.Index, signatures); err != nil {
		return nil, err
	}
	for _, name := range append(files, plansFile) {
		if err := os.Rename(filepath.Join(scratch.Dir, name), filepath.Join(o.output, name)); err != nil {
			return nil, err
		}
	}
	return archives, oci.SyncPath(o.output)
}

func writeSynced(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Sync(), file.Close())
}
