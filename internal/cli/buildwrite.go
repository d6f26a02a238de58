package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/sign"
)

// output is one format on its way to its folder.
type output struct {
	format cmdutil.Format
	writer *oci.Writer
	root   oci.Descriptor
}

// build writes each format, signed, and returns what became of the lock.
func (o *buildOptions) build(ctx context.Context, p *project, signers []*sign.Signer, d *disks) (string, error) {
	var outputs []*output
	for _, f := range cmdutil.Layouts {
		if !slices.Contains(o.chosen, f) {
			continue
		}
		writer, err := oci.NewWriter(f.Dir(d.dir))
		if err != nil {
			return "", err
		}
		defer writer.Abort()
		outputs = append(outputs, &output{format: f, writer: writer})
	}

	locked, err := p.resolve(ctx, resolve.Options{Locked: o.locked, Disk: len(o.disks) > 0})
	if err != nil {
		return "", err
	}
	if err := resolve.Fetch(ctx, locked, p.sources); err != nil {
		return "", err
	}
	parts, err := compose.Parts(ctx, p.profile, locked, p.sources.Store)
	if err != nil {
		return "", err
	}
	if len(o.disks) > 0 {
		if d.scratch, err = oci.NewScratch(d.dir); err != nil {
			return "", err
		}
		defer d.scratch.Close()
	}
	for _, out := range outputs {
		if out.format == cmdutil.FormatUpdate {
			out.root, err = d.writeAll(ctx, out.writer, locked, outputs[0].root.Digest, parts)
		} else {
			out.root, err = out.format.Write(ctx, out.writer, p.sources.Store, parts)
		}
		if err == nil {
			err = prepareSigned(ctx, out.writer, out.root, signers)
		}
		if err != nil {
			return "", adviseOnSpace(d.dir, err)
		}
	}

	// Up to here, nothing that the user had has changed.
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return publishBuild(ctx, d, outputs, locked)
}

// publishBuild changes all the outputs or none. Only renames are left to do. The bundle and the
// lock go last, so that even a crash among them leaves no new bundle beside an old image or disk.
func publishBuild(ctx context.Context, d *disks, outputs []*output, locked *lock.Lock) (saved string, err error) {
	earlier := findEarlier(ctx, d, outputs)
	steps, err := d.replacements()
	if err != nil {
		return "", err
	}
	steps = append(earlier.steps(), steps...)
	for _, out := range slices.Backward(outputs) {
		steps = append(steps, out.writer.Publish)
	}
	steps = append(steps, func() (undo func() error, err error) {
		saved, err = d.saveLock(locked)
		return nil, err
	})
	err = userfile.Together(steps...)
	if err != nil {
		return "", err
	}
	earlier.report(d.con)
	for _, out := range outputs {
		err = errors.Join(err, out.writer.Finish())
	}
	return saved, err
}

// prepareSigned signs root, and makes the layout ready to publish.
func prepareSigned(ctx context.Context, writer *oci.Writer, root oci.Descriptor, signers []*sign.Signer) error {
	var signatures []oci.Descriptor
	var keys []*sign.PublicKey
	for _, signer := range signers {
		signature, err := oci.NewSignature(ctx, signer, root)
		if err != nil {
			return err
		}
		stored, err := writer.PutSignature(signature)
		if err != nil {
			return err
		}
		signatures, keys = append(signatures, stored), append(keys, signer.PublicKey())
	}
	signatures, err := writer.KeepSignatures(ctx, root, signatures, keys...)
	if err != nil {
		return err
	}
	return writer.Prepare(root, signatures)
}
