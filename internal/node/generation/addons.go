package generation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// addon describes one of a bundle's add-ons. Only a server has the manifests, and so knows Chart.
type addon struct {
	Images []imagestore.Image `json:"images,omitempty"`
	Chart  string             `json:"chart,omitempty"`
	Absent bool               `json:"absent,omitempty"`
}

var absentDigest = store.BlobOf([]byte(rke2.AbsentManifest)).Digest

// addonAt returns the name of the add-on whose manifest is at path, or "".
func addonAt(path string) string {
	if !rootdir.Beneath(path, layout.ManifestsDir) {
		return ""
	}
	return deployed.NameOf(path)
}

// supporting matches the manifests that only create or label namespaces, or create CRDs, and so are not add-ons.
func supporting(name string) bool {
	return strings.HasPrefix(name, "bundler-namespace-") || strings.HasPrefix(name, "00-bundler-crds-") || labelsNamespace(name)
}

// addonsOf lists a bundle's add-ons with their images. An agent needs to know them too, although it gets no manifests.
func addonsOf(p *bundle.Platform) map[string]addon {
	addons := map[string]addon{}
	for _, entry := range p.Entries {
		if name := addonAt(entry.Path); name != "" && !supporting(name) {
			addons[name] = addon{Absent: entry.Digest == absentDigest}
		}
	}
	for _, image := range p.Images {
		for name := range strings.SplitSeq(image.Source, ",") {
			if a, listed := addons[name]; listed {
				a.Images = append(a.Images, imagestore.Image{Name: imagestore.NameOf(image.Ref), Digest: image.Digest})
				addons[name] = a
			}
		}
	}
	return addons
}

// manifests returns the generation's manifests by name.
func (g *generation) manifests() map[string]file {
	files := map[string]file{}
	for _, f := range g.Files {
		if name := addonAt(f.Path); name != "" && f.Type == layout.File {
			files[name] = f
		}
	}
	return files
}

func (r *run) readAddon(name string, f file) deployed.Addon {
	a := deployed.Addon{Name: name, Checksum: f.Digest.Hex()}
	text, err := r.text(f)
	if err == nil {
		a.Objects, err = kube.Parse(f.Path, text)
	}
	a.Unreadable = err
	if len(a.Charts()) > 0 {
		// Up to v1.35, RKE2 may add values to a chart's manifest before it applies it, which changes the checksum.
		a.Checksum = ""
	}
	return a
}

// describeAddons fills in the charts that a server's manifests carry.
func (r *run) describeAddons(g *generation) {
	if g.Addons == nil && g.Role == rke2.Server {
		// The first release of bundler did not record a generation's add-ons.
		g.Addons, g.Unattributed = map[string]addon{}, true
	}
	for name, f := range g.manifests() {
		known := g.Addons[name]
		if supporting(name) || known.Chart != "" {
			continue
		}
		known.Chart = r.readAddon(name, f).ChartVersion()
		g.Addons[name] = known
	}
}

// chartsOf returns the name and version of each add-on's chart, which only a server knows.
func (r *run) chartsOf(g *generation) map[string]string {
	if g == nil {
		return nil
	}
	r.describeAddons(g)
	charts := map[string]string{}
	for name, a := range g.Addons {
		charts[name] = a.Chart
	}
	return charts
}

// planAddons says what becomes of each add-on, and works out which will have left the profile.
func (r *run) planAddons(w *work) {
	from, to := r.state.Current, w.to
	r.describeAddons(to)
	w.left = maps.Clone(r.state.Left)
	if from == nil {
		from = &generation{}
	}
	r.describeAddons(from)
	w.Addons = compareAddons(from, to)
	for i, change := range w.Addons {
		switch {
		case change.Action != Left:
			delete(w.left, change.Name)
		case strings.HasPrefix(change.Name, "rke2-") && strings.HasSuffix(change.Name, "-config"):
			// bundler generated this file from network settings that are back at their defaults.
			if f, has := from.manifests()[change.Name]; has && !r.state.Owned[f.Path].Saved {
				w.emptied, w.Addons[i].Action = append(w.emptied, f.Path), Removed
			}
		case strings.HasPrefix(change.Name, "rke2-"):
			r.Warnf("the bundle no longer has %s, which stays in the cluster; to undo its settings, delete its objects", change.Name)
		default:
			if w.left == nil {
				w.left = map[string][]imagestore.Image{}
			}
			w.left[change.Name] = r.imagesOf(change.Name, from, to)
			r.Warnf("the add-on %s has left the profile, and goes on running; this node keeps its images, but a node that is added later will lack them; to uninstall it, list it with `state: absent`", change.Name)
		}
	}
}

// imagesOf returns an add-on's images or, if those were not recorded, all add-on images whose repositories to lacks.
func (r *run) imagesOf(name string, from, to *generation) []imagestore.Image {
	if !from.Unattributed {
		return from.Addons[name].Images
	}
	repositories := map[string]bool{}
	for _, image := range namesIn(r.archives(to)) {
		repositories[image.Repository()] = true
	}
	var images []imagestore.Image
	for _, a := range filterImages(r.archives(from), func(a imagestore.Archive, image imagestore.Image) bool {
		return imagestore.OfAddons(a.Path) && !repositories[image.Repository()]
	}) {
		images = append(images, a.Images...)
	}
	return images
}

func compareAddons(from, to *generation) (changes []AddonChange) {
	before, after := from.manifests(), to.manifests()
	for _, name := range slices.Sorted(maps.Keys(to.Addons)) {
		was, had := from.Addons[name]
		change := AddonChange{Name: name, Action: Unchanged, From: was.Chart, To: to.Addons[name].Chart}
		switch {
		case to.Addons[name].Absent:
			change.Action = Removed
		case !had || was.Absent:
			change.Action = Added
		case before[name].Digest != after[name].Digest || !sameJSON(was.Images, to.Addons[name].Images) && !from.Unattributed && !to.Unattributed:
			change.Action = Changed
		}
		changes = append(changes, change)
	}
	for _, name := range slices.Sorted(maps.Keys(from.Addons)) {
		if _, stays := to.Addons[name]; !stays && to.Addons != nil && !from.gone(name) {
			changes = append(changes, AddonChange{Name: name, Action: Left, From: from.Addons[name].Chart})
		}
	}
	return changes
}

// gone reports whether the add-on is uninstalled, or has no image that this agent must keep.
func (g *generation) gone(name string) bool {
	return g.Addons[name].Absent || g.Role == rke2.Agent && len(g.Addons[name].Images) == 0
}

func (s *state) leftImages() (images []imagestore.Image) {
	for _, name := range slices.Sorted(maps.Keys(s.Left)) {
		images = append(images, s.Left[name]...)
	}
	return images
}

// addonStatus lists the active generation's add-ons, and then those that have left.
func (r *run) addonStatus() []AddonStatus {
	r.describeAddons(r.state.Current)
	list := []AddonStatus{}
	for name, a := range r.state.Current.Addons {
		list = append(list, AddonStatus{Name: name, Chart: a.Chart, Absent: a.Absent})
	}
	for name := range r.state.Left {
		list = append(list, AddonStatus{Name: name, Left: true})
	}
	slices.SortFunc(list, func(a, b AddonStatus) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// AddonsGoingBack returns what becomes of the add-ons if a disk goes back to the root with this bundle.
func AddonsGoingBack(h *host.Host, bundle store.Digest) []AddonChange {
	r, err := inspect(h)
	if err != nil || r.state.Previous == nil || r.state.Previous.Digest != bundle {
		return nil
	}
	return compareAddons(r.state.Current, r.state.Previous)
}
