package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// problemsFile says, by path, why the last Mount did not mount a volume.
const problemsFile = bootspec.VolumesDir + "/problems.json"

// Status describes a volume.
type Status struct {
	Path    string `json:"path"`
	Mounted bool   `json:"mounted"`
	// UUID is empty until the volume has been made, and Device is empty if its drive is missing.
	UUID   string `json:"uuid,omitempty"`
	Device string `json:"device,omitempty"`
	// Listed is false for a volume that the node keeps although the running root's profile lacks it.
	Listed bool `json:"listed"`
	// EmptiedByReset means that a reset deletes the volume's content, which is RKE2's own state.
	EmptiedByReset bool `json:"emptiedByReset,omitempty"`
	// Problem says why a volume that RKE2 waits for is not mounted.
	Problem string `json:"problem,omitempty"`
}

// List describes the volumes of the running root and of the node's record. It changes nothing.
func List(ctx context.Context, h *host.Host) (all []Status, _ error) {
	n, err := open(ctx, Options{Host: h})
	if err != nil {
		return nil, err
	}
	dirs := slices.Concat(n.mounts.VolumePaths(n.record), n.ownedPaths())
	if len(dirs) == 0 {
		return nil, nil
	}
	slices.Sort(dirs)
	problems, drives := n.problems(), n.survey()
	for _, dir := range slices.Compact(dirs) {
		s := Status{Path: dir, Mounted: n.isMounted(dir), UUID: n.record.Owned[dir].UUID, Listed: ruleFor(n.mounts.Volumes, dir) != nil, Problem: problems[dir]}
		s.EmptiedByReset = n.outlastsReset(dir) && holdsNodeState(dir)
		if own := where(drives, func(f found) bool { return f.holds == ownVolume && f.isFor(dir) }); len(own) == 1 {
			s.Device = own[0].Device
		}
		all = append(all, s)
	}
	return all, nil
}

// problems returns why each volume that the running root needs is not mounted.
func (n *node) problems() map[string]string {
	var last map[string]string
	_ = n.readJSON(problemsFile, &last) // there is none before the first Mount
	problems := map[string]string{}
	for _, dir := range n.unmounted() {
		problems[dir] = cmp.Or(last[dir], "`bundler-node volumes mount` mounts it, or says why it cannot")
	}
	return problems
}

// Ready returns nil if every volume that the running root needs is mounted, and otherwise says why not.
func Ready(ctx context.Context, h *host.Host) error {
	n, err := open(ctx, Options{Host: h})
	if err != nil {
		return err
	}
	var errs []error
	problems := n.problems()
	for _, dir := range n.unmounted() {
		errs = append(errs, fmt.Errorf("the volume at %s is not mounted: %s", dir, problems[dir]))
	}
	return errors.Join(errs...)
}

// Replaced returns the paths of the volumes that took the place of others, or were forgotten, until Refilled is called.
func Replaced(ctx context.Context, h *host.Host) []string {
	n, err := open(ctx, Options{Host: h})
	if err != nil {
		return nil // Ready reports it
	}
	replaced := slices.DeleteFunc(n.ownedPaths(), func(dir string) bool { return !n.record.Owned[dir].Replaced })
	return append(replaced, slices.DeleteFunc(n.record.Forgotten, n.lingers)...)
}

// lingers reports whether a forgotten volume is still mounted.
func (n *node) lingers(dir string) bool {
	_, owned := n.record.Owned[dir]
	return !owned && n.isMounted(dir)
}

// Refilled records that the replaced volumes have the bundle's files again.
func Refilled(ctx context.Context, o Options) error {
	dirs := Replaced(ctx, o.Host)
	if len(dirs) == 0 {
		return nil
	}
	return change(ctx, o, func(n *node) error {
		for dir, owned := range n.record.Owned {
			owned.Replaced = false
			n.record.Owned[dir] = owned
		}
		n.record.Forgotten = slices.DeleteFunc(n.record.Forgotten, func(dir string) bool { return !n.lingers(dir) })
		return n.save()
	})
}
