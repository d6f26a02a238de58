package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// CheckUpdate refuses a root with these volumes if it could not mount them all, or would hide data. It changes nothing.
func CheckUpdate(ctx context.Context, o Options, next []bootspec.Volume) error {
	n, err := open(ctx, o)
	if err != nil {
		return err
	}
	var dirs []string
	var errs []error
	for _, volume := range next {
		dirs, errs = append(dirs, volume.Path), append(errs, n.checkOverlap(volume.Path))
	}
	for _, dir := range n.ownedPaths() {
		if ruleFor(next, dir) == nil {
			dirs, errs = append(dirs, dir), append(errs, n.checkDropped(dir))
		}
	}
	if dirs = slices.DeleteFunc(dirs, n.isMounted); len(dirs) > 0 {
		choices := n.choose(dirs, next, n.survey())
		for _, dir := range dirs {
			if err := n.checkChoice(dir, choices[dir]); err != nil {
				errs = append(errs, fmt.Errorf("the update could not mount the volume at %s: %w", dir, err))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return failure.Input.Mark(err)
	}
	return nil
}

func (n *node) checkChoice(dir string, c choice) error {
	switch {
	case c.err != nil:
		return c.err
	case c.holds == ownVolume:
		return n.checkNothingHidden(dir)
	}
	return n.checkRoom(dir, c.Drive)
}

// checkOverlap refuses a new volume around data that is not simply a directory of the data partition, or inside a volume.
func (n *node) checkOverlap(dir string) error {
	for _, other := range n.ownedPaths() {
		if rootdir.Beneath(dir, other) || rootdir.Beneath(other, dir) {
			return fmt.Errorf("the update's volume at %s overlaps this node's at %s; first install an update with neither, copy the data off, and run `%s`", dir, other, forgetCommand(other))
		}
	}
	for _, writable := range n.mounts.Writable {
		if !rootdir.Beneath(writable, dir) {
			continue
		}
		if files, _, err := n.hidden(writable); err != nil || files > 0 {
			return errors.Join(err, fmt.Errorf("the update's volume at %s would hide the files in the writable directory %s; put the volume there, or move them away first", dir, writable))
		}
	}
	return nil
}

// checkDropped is for a volume that the update does not list. Every root goes on mounting one that is under /var.
func (n *node) checkDropped(dir string) error {
	if !n.isMounted(dir) {
		return nil
	}
	if rootdir.Within(dir, "/var") {
		n.Warnf("the update does not list the volume at %s, which stays mounted until you run `%s`", dir, forgetCommand(dir))
		return nil
	}
	entries, err := n.disk.List(dir)
	if err == nil && len(entries) > 0 {
		err = fmt.Errorf("the update does not list the volume at %s, and may hide its data; keep it in os.volumes, or empty it first", dir)
	}
	return err
}
