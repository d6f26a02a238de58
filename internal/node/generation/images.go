package generation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/pkg/layout"
)

// archives returns the image archives of a generation, which may be nil.
func (r *run) archives(g *generation) (archives []imagestore.Archive) {
	if g == nil {
		return nil
	}
	for _, f := range g.Files {
		if !rootdir.Beneath(f.Path, layout.ImagesDir) || f.Type == layout.Dir || isImageCache(f.Path) {
			continue
		}
		a := imagestore.Archive{Path: f.Path, Open: func() (io.ReadCloser, error) { return r.content(f) }}
		key := cmp.Or(f.pooled(), f.Path)
		if _, known := r.listed[key]; !known {
			r.listed[key] = a.List()
		}
		a.Images = r.listed[key]
		archives = append(archives, a)
	}
	return archives
}

// names maps image names to their content. If archives disagree, the add-ons' archive wins.
type names map[string]imagestore.Image

func namesIn(archives []imagestore.Archive) names {
	all := names{}
	for _, a := range archives {
		for _, image := range a.Images {
			if _, taken := all[image.Name]; !taken || imagestore.OfAddons(a.Path) {
				all[image.Name] = image
			}
		}
	}
	return all
}

// movedBy reports whether importing the image would move one of the tags to other content.
func (n names) movedBy(image imagestore.Image) bool { return n[image.Name].Differs(image) }

// inUse returns the images that pods may depend on: those of the generations, and of the add-ons that have left.
func (r *run) inUse(generations ...*generation) names {
	all := names{}
	for _, image := range r.state.leftImages() {
		all[image.Name] = image
	}
	for _, g := range generations {
		maps.Copy(all, namesIn(r.archives(g)))
	}
	return all
}

// filterImages returns the archives with just those of their images that keep accepts.
func filterImages(archives []imagestore.Archive, keep func(imagestore.Archive, imagestore.Image) bool) []imagestore.Archive {
	archives = slices.Clone(archives)
	for i, a := range archives {
		archives[i].Images = slices.DeleteFunc(slices.Clone(a.Images), func(image imagestore.Image) bool { return !keep(a, image) })
	}
	return slices.DeleteFunc(archives, func(a imagestore.Archive) bool { return len(a.Images) == 0 })
}

// planImages finds the tags that the generation moves. Their archives are held back until the switch, since RKE2
// imports an archive as soon as it appears.
func (r *run) planImages(w *work) {
	hold := func(g *generation, inUse names) (moved []string) {
		for _, a := range filterImages(r.archives(g), func(_ imagestore.Archive, image imagestore.Image) bool { return inUse.movedBy(image) }) {
			r.held[a.Path] = true
			for _, image := range a.Images {
				moved = append(moved, image.Name)
			}
		}
		return moved
	}
	if r.state.Current == nil {
		return
	}
	moved := slices.Concat(hold(w.to, r.inUse(r.state.Current)), hold(w.to, r.inUse(r.state.unfinished())))
	slices.Sort(moved)
	w.Retagged = slices.Compact(moved)
	if !r.StageOnly {
		// What stays staged after a rollback must not move the tags of the older generation.
		hold(r.state.Staged, r.inUse(w.to))
		return
	}
	w.writes = slices.DeleteFunc(w.writes, func(f file) bool { return r.held[f.Path] })
	w.Changes = slices.DeleteFunc(w.Changes, func(c Change) bool { return r.held[c.Path] })
}

// containerd returns the running RKE2's image store, or nil if RKE2 is stopped or uses another runtime.
func (r *run) containerd(ctx context.Context, g *generation) (*imagestore.Store, error) {
	if g == nil || r.Host.ContainerdStarted().IsZero() || r.Host.Running(ctx, g.Role) != nil {
		return nil, nil //nolint:nilerr // RKE2 imports the archives when it starts, and the keeper then checks them
	}
	return imagestore.Open(ctx, r.Host)
}

// activeArchives lists each of the generation's images once, under the archive that wins in namesIn.
func (r *run) activeArchives(g *generation) []imagestore.Archive {
	archives := r.archives(g)
	decided := namesIn(archives)
	return filterImages(archives, func(_ imagestore.Archive, image imagestore.Image) bool { return decided[image.Name] == image })
}

// additions filters the archives down to the images whose names are not in use yet.
func (r *run) additions(archives []imagestore.Archive) []imagestore.Archive {
	inUse := r.inUse(r.state.Current, r.state.unfinished())
	return filterImages(archives, func(_ imagestore.Archive, image imagestore.Image) bool { return inUse[image.Name].Name == "" })
}

// supplyStaged imports the staged generation's new images, even from archives that are held back, since the first
// server to activate makes every node run them.
func (r *run) supplyStaged(ctx context.Context) error {
	images, err := r.containerd(ctx, r.state.Current)
	if images == nil || err != nil {
		return err
	}
	if _, err := images.Supply(ctx, r.additions(r.archives(r.state.Staged))); err != nil {
		return fmt.Errorf("%w\nthe generation is staged, but containerd lacks some of its images; fix that, and stage it again", err)
	}
	return nil
}

// supply points each of the generation's tags at the right content, and returns those that it had to change. If RKE2 is
// about to restart, it skips RKE2's own archives, which the restart imports.
func (r *run) supply(ctx context.Context, images *imagestore.Store, g *generation, restart bool) ([]string, error) {
	archives := filterImages(r.activeArchives(g), func(a imagestore.Archive, _ imagestore.Image) bool { return !restart || imagestore.OfAddons(a.Path) })
	changed, err := images.Supply(ctx, archives)
	return changed, errors.Join(err, images.Keep(ctx, r.state.leftImages()))
}

// switchImages moves the tags, once the old archives are gone and RKE2 cannot import them again.
func (r *run) switchImages(ctx context.Context, w *work) error {
	images, err := r.containerd(ctx, r.state.Current)
	if images != nil && err == nil {
		var changed []string
		changed, err = r.supply(ctx, images, w.to, w.Restart)
		if w.Unchanged && len(changed) > 0 {
			w.Unchanged, w.Retagged = false, changed
		}
	}
	if err != nil && ctx.Err() == nil && w.Restart {
		// The restart may be just what an unresponsive containerd needs.
		r.Warnf("%v; %s tries again once RKE2 has restarted", err, host.KeeperUnit)
		images, err = nil, nil
	}
	if images != nil || err != nil || len(w.Retagged) == 0 || !w.to.has(layout.ImageCache().Path) {
		return err
	}
	// Reset RKE2's cache, or it would skip an archive that it imported before another one moved the tag.
	return r.place(file{Entry: layout.ImageCache()})
}

// stale lists this node's workloads that run other content than their tags now name. A failure is only a warning.
func (r *run) stale(ctx context.Context, g *generation) []imagestore.Workload {
	workloads, err := imagestore.Stale(ctx, r.Host, namesIn(r.archives(g)))
	if err != nil {
		r.Warnf("%v; `status` names the workloads that still run old content once the cluster answers", err)
	}
	return workloads
}

// imageDrift lists the images that containerd does not have as the active generation does.
func (r *run) imageDrift(images *imagestore.Store) (drift []Drift) {
	active := r.activeArchives(r.state.Current)
	for _, a := range active {
		for _, image := range a.Images {
			if problem := images.Problem(image); problem != "" {
				drift = append(drift, Drift{Path: a.Path, Image: image.Name, Problem: problem})
			}
		}
	}
	for _, addon := range slices.Sorted(maps.Keys(r.state.Left)) {
		for _, image := range r.state.Left[addon] {
			if problem := images.Problem(imagestore.Image{Name: image.Name}); problem != "" {
				drift = append(drift, Drift{Path: layout.ImagesDir, Image: image.Name, Problem: problem + "; it belongs to " + addon + ", which has left the profile"})
			}
		}
	}
	return drift
}

// KeepImages makes the running containerd agree with the active and the staged generation, and returns
// the names that it had to import or pin. It reports false if it cannot yet, as during a switch.
func KeepImages(ctx context.Context, h *host.Host) (changed []string, done bool, err error) {
	r, err := inspect(h)
	if err != nil || r.state.unfinished() != nil {
		return nil, false, err
	}
	images, err := r.containerd(ctx, r.state.Current)
	if images == nil || err != nil {
		return nil, false, err
	}
	changed, err = r.supply(ctx, images, r.state.Current, false)
	staged, stagedErr := images.Supply(ctx, r.additions(r.archives(r.state.Staged)))
	err = errors.Join(err, stagedErr)
	return append(changed, staged...), err == nil, err
}

// HoldBack returns the archives of a disk's staged root that would move a tag, and imports only their new images.
func HoldBack(ctx context.Context, h *host.Host, staged []imagestore.Archive) (held []string, err error) {
	r, err := inspect(h)
	if err != nil {
		return nil, err
	}
	inUse := r.inUse(r.state.Current)
	staged = slices.DeleteFunc(slices.Clone(staged), func(a imagestore.Archive) bool { return !slices.ContainsFunc(a.Images, inUse.movedBy) })
	for _, a := range staged {
		held = append(held, a.Path)
	}
	staged = r.additions(staged)
	if len(staged) == 0 {
		return held, nil
	}
	images, err := imagestore.Open(ctx, h)
	if err == nil {
		_, err = images.Supply(ctx, staged)
	}
	return held, err
}
