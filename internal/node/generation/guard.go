package generation

import (
	"context"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	// RKE2 skips a manifest if a file with this suffix is beside it.
	skipSuffix = ".skip"
	// guardHeader distinguishes our skip files from a user's. The objects to protect follow it, one on each line.
	guardHeader = "# " + host.KeeperUnit + " removes this file once it has protected these objects from deletion.\n"
)

// guarded returns the objects that our skip file lists for a manifest, and whether it has any skip file at all.
func (r *run) guarded(manifest string) (names []string, skipped bool) {
	text, err := r.disk.ReadFile(manifest + skipSuffix)
	if list, ours := strings.CutPrefix(string(text), guardHeader); ours {
		names = strings.Fields(list)
	}
	return names, !rootdir.Absent(err)
}

func (r *run) skippedByUser(manifest string) bool {
	names, skipped := r.guarded(manifest)
	return skipped && names == nil
}

// guard makes RKE2 skip a manifest that is losing a CRD or a namespace, until the keeper has protected those from
// deletion. The switch cannot protect them itself, since the cluster may not be up.
func (r *run) guard(f file) error {
	name := addonAt(f.Path)
	if name == "" || f.Type != layout.File || r.skippedByUser(f.Path) {
		return nil
	}
	// RKE2 has applied nothing from a file that is missing or malformed.
	text, _ := r.disk.ReadFile(f.Path)
	before, _ := kube.Parse(f.Path, text)
	atRisk := deployed.AtRisk(before, r.readAddon(name, f).Objects)
	if atRisk == nil {
		return nil
	}
	waiting, _ := r.guarded(f.Path)
	list := guardHeader + strings.Join(slices.Compact(slices.Sorted(slices.Values(append(waiting, atRisk...)))), "\n") + "\n"
	return r.disk.PutFile(f.Path+skipSuffix, 0o600, []byte(list))
}

// LiftGuards protects the objects that skip files list, removes those files, and returns the objects' names.
func LiftGuards(ctx context.Context, h *host.Host) (protected []string, _ error) {
	r, err := inspect(h)
	if err != nil || r.state.Current == nil {
		return nil, err
	}
	for _, f := range r.state.Current.manifests() {
		names, _ := r.guarded(f.Path)
		if names == nil {
			continue
		}
		if err := deployed.Look(h).Protect(ctx, names); err != nil {
			return protected, err
		}
		if err := r.disk.Remove(f.Path + skipSuffix); err != nil {
			return protected, err
		}
		protected = append(protected, names...)
	}
	return protected, nil
}
