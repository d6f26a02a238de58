package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/pkg/fetch"
)

func (o *flashOptions) openTarget(con *cmdutil.Console, imagePath, path string, inputs []string) (*flash.Target, error) {
	signatures, err := diskfile.SignatureFiles(imagePath)
	if err != nil {
		return nil, err
	}
	target, err := flash.Open(path, slices.Concat(signatures, inputs, o.keys, []string{imagePath})...)
	switch {
	case err != nil:
		return nil, err
	case target.Kind != flash.Device && strings.EqualFold(filepath.Ext(path), ".qcow2"):
		err = failure.Input.Errorf("%s would hold a raw disk, not qcow2; flash to a .raw file, and convert that with qemu-img", path)
	case target.Kind != flash.NewFile && !o.yes && !con.Interactive():
		err = failure.Input.Errorf("this would erase %s, and there is no terminal to ask on; pass --yes", describeTarget(target))
	default:
		return target, nil
	}
	return nil, errors.Join(err, target.Close())
}

func describeTarget(t *flash.Target) string {
	switch {
	case t.Kind == flash.NewFile:
		return t.Path + " (a new file)"
	case t.Kind == flash.ExistingFile:
		return fmt.Sprintf("%s (a file of %s)", t.Path, bytesize.Size(t.Size))
	case t.Name != t.Path:
		return fmt.Sprintf("%s (%s, %s, %s)", t.Path, t.Name, t.Model, bytesize.Size(t.Size))
	}
	return fmt.Sprintf("%s (%s, %s)", t.Path, t.Model, bytesize.Size(t.Size))
}

func (o *flashOptions) confirm(ctx context.Context, con *cmdutil.Console, target *flash.Target) error {
	if o.yes || target.Kind == flash.NewFile {
		return nil
	}
	return con.Confirm(ctx, fmt.Sprintf("Erase everything on %s?", target.Path), target.Path)
}

func writeDisk(ctx context.Context, con *cmdutil.Console, target *flash.Target, image *flash.Image) (int64, error) {
	words := map[flash.Stage][2]string{flash.Writing: {"writing", "wrote"}, flash.ReadingBack: {"reading back", "read back"}}
	var running fetch.Transfer
	written, err := target.Flash(ctx, image, func(stage flash.Stage, done, total int64) {
		if running == nil {
			running = con.Work(words[stage][0], words[stage][1], target.Path, total)
		}
		running.Update(done, total)
		if done == total {
			running.Done(nil)
			running = nil
		}
	})
	if running != nil {
		running.Done(err)
	}
	if err != nil {
		return 0, err
	}
	if err := target.Reread(); err != nil {
		con.Warnf("the disk is complete, but this machine still shows its old partitions (%v); run `blockdev --rereadpt %s` before you mount one", err, target.Name)
	}
	return written, nil
}
