package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// stockCheck names the finding for an image that RKE2's charts need and its archives lack.
const stockCheck = "rke2-image"

// packaged renders RKE2's own charts, but only if an image archive is newly pinned or the user gives them values. This
// spares most builds from unpacking an image archive.
func (r *resolver) packaged(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered) (addon.Packaged, error) {
	tunings, err := addon.Tunings(r.profile, locked.RKE2.Version, rendered)
	isNew := func(arch rke2.Arch) bool {
		return slices.ContainsFunc(locked.Platforms[arch].ImageArchives, func(a lock.ImageArchive) bool { return r.pins[a.URL] != a.Input })
	}
	if err != nil || len(tunings) == 0 && !slices.ContainsFunc(r.profile.Arch, isNew) {
		return addon.Packaged{}, err
	}
	files, err := r.chartFiles(ctx, locked.Platforms[r.profile.Arch[0]].Core())
	if err != nil {
		return addon.Packaged{}, err
	}
	packaged, err := addon.RenderPackaged(ctx, r.profile, locked.RKE2.Version, files, tunings)
	r.warnAll(packaged.Warnings)
	return packaged, err
}

// chartFiles returns the charts in RKE2's runtime image. It extracts them only once per cache.
func (r *resolver) chartFiles(ctx context.Context, core lock.Input) (map[string][]byte, error) {
	tag := "charts/v1/" + string(core.Digest)
	files, ok := derived.Load[map[string][]byte](r.Store, tag)
	if ok {
		return files, nil
	}
	if _, err := r.Fetcher.Get(ctx, r.lockedItem(core, PartRKE2)); err != nil {
		return nil, err
	}
	files, err := r.archives.charts(ctx, core)
	if err != nil {
		return nil, err
	}
	return files, derived.Save(r.Store, tag, files)
}

// missingStock finds the images that RKE2's own charts need and that the bundle would lack.
func missingStock(locked *lock.Lock, stock []addon.Use) []profile.Finding {
	var findings []profile.Finding
	for _, use := range slices.CompactFunc(addon.Sorted(stock), func(a, b addon.Use) bool { return a.Ref == b.Ref }) {
		if !inArchives(locked, use.Ref) && !slices.ContainsFunc(locked.Images, func(pinned lock.UsedImage) bool { return pinned.Ref == use.Ref }) {
			findings = append(findings, profile.Finding{
				Name:    stockCheck + "/" + use.Ref,
				Message: fmt.Sprintf("RKE2 %s needs %s (%s), which its image archives lack; add it to images.include, or choose another release", locked.RKE2.Version, use.Ref, use.FoundAt),
			})
		}
	}
	return findings
}

func inArchives(locked *lock.Lock, ref string) bool {
	for _, platform := range locked.Platforms {
		if !slices.ContainsFunc(platform.ImageArchives, func(a lock.ImageArchive) bool { return slices.Contains(a.Images, ref) }) {
			return false
		}
	}
	return true
}
