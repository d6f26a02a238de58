package delta

import (
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// minPatched is the least size of a layer that is made byte for byte, and of a file that it is made from.
const minPatched = 4 << 10

// nodeKinds is a set of nodes, with a bit for each architecture and role.
type nodeKinds uint8

func (k nodeKinds) includes(other nodeKinds) bool { return k&other == other }

// takersOf returns the nodes that keep an entry's content.
func takersOf(entry bundle.Entry, arch rke2.Arch) (kinds nodeKinds) {
	for i, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		if taken(entry, role) {
			kinds |= 1 << i
		}
	}
	if arch == rke2.ARM64 {
		kinds <<= 2
	}
	return kinds
}

// way is how a patch carries a layer.
type way int

const (
	whole way = iota
	byteForByte
	byMembers
	repacked
)

// target is a layer that a plain delta would carry.
type target struct {
	layer    oci.Descriptor
	platform *bundle.Platform
	way      way
	needers  nodeKinds
	// entries are those that use the layer, and families has the familyOf of each.
	entries  []bundle.Entry
	families []string
}

func wayOf(platform *bundle.Platform, entry bundle.Entry, layer oci.Descriptor) way {
	_, hasContents := bundle.ContentsOf(layer)
	switch {
	case hasContents && bundlepatch.CanRepack(entry):
		return repacked
	case bundlepatch.IsImageArchive(entry), isPackage(entry):
		return whole
	case entry.Template, platform.Sites != nil && rootdir.Beneath(entry.Path, layout.ManifestsDir):
		// A node reads these to tailor them, before it has checked that there is room to follow a patch.
		return whole
	case entry.Archive != "":
		return byMembers
	case layer.Size < minPatched:
		return whole
	}
	return byteForByte
}

func isPackage(entry bundle.Entry) bool {
	return rootdir.Beneath(entry.Path, bundle.RepoDir) && path.Ext(entry.Path) == ".rpm"
}

// targets lists the layers for which a recipe is worth trying, in the order of the entries.
func (p *bundlePatcher) targets(platforms []*bundle.Platform) (targets []*target) {
	byDigest := map[store.Digest]*target{}
	var hasArchives, hasContents bool
	for _, platform := range platforms {
		repositories := repositoriesOf(platform)
		for _, entry := range platform.Entries {
			for _, digest := range entry.Layers() {
				layer := platform.Layer(digest)
				_, described := bundle.ContentsOf(layer)
				hasContents = hasContents || described
				if p.Holds(digest) {
					continue
				}
				hasArchives = hasArchives || bundlepatch.CanRepack(entry)
				if byDigest[digest] == nil {
					byDigest[digest] = &target{layer: layer, platform: platform, way: wayOf(platform, entry, layer)}
					targets = append(targets, byDigest[digest])
				}
				byDigest[digest].add(platform, entry, familyOf(entry, repositories))
			}
		}
	}
	if hasArchives && !hasContents {
		p.Warnf("RKE2's image archives travel whole, since the new bundle does not say which images they hold; build it again with this bundler, and the patch will be far smaller")
	}
	return slices.DeleteFunc(targets, func(t *target) bool { return t.way == whole || t.needers == 0 })
}

func (t *target) add(platform *bundle.Platform, entry bundle.Entry, family string) {
	// One kind of recipe cannot serve entries that use a layer in different ways.
	if t.way != wayOf(platform, entry, t.layer) || t.way == byMembers && platform != t.platform {
		t.way = whole
	}
	t.needers |= takersOf(entry, platform.Arch)
	t.entries, t.families = append(t.entries, entry), append(t.families, family)
}

// groupTargets puts together the targets that can be made from the same old content.
func groupTargets(targets []*target) (groups [][]*target) {
	for _, t := range targets {
		i := slices.IndexFunc(groups, func(group []*target) bool {
			return group[0].needers == t.needers && (group[0].way == repacked) == (t.way == repacked)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}

// repositoriesOf maps the digests of a platform's images to the names of their repositories.
func repositoriesOf(platform *bundle.Platform) map[store.Digest]string {
	repositories := map[store.Digest]string{}
	for _, image := range platform.Images {
		if ref, err := imageref.Parse(image.Ref); err == nil && image.Digest != "" {
			repositories[image.Digest] = ref.Name()
		}
	}
	return repositories
}

// familyOf returns a name that an entry is likely to share with its other versions: an image's repository, a member's
// name, or a path.
func familyOf(entry bundle.Entry, repositories map[store.Digest]string) string {
	for _, member := range entry.Tar {
		if name, ok := repositories[member.Digest]; ok {
			return name
		}
	}
	if entry.Archive != "" {
		return entry.Member
	}
	return entry.Path
}

// oldPiece is content of the old bundle that some nodes keep.
type oldPiece struct {
	bundle.Entry
	platform *bundle.Platform
	holders  nodeKinds
	families []string
	// inImage says that the piece is part of an add-on's image, and gone that the new bundle lacks it.
	inImage, gone bool
}

// oldPieces lists what nodes keep of the old bundle, each piece once, in the order of the entries.
func oldPieces(before, after []*bundle.Platform) (pieces []*oldPiece) {
	stays := map[store.Digest]bool{}
	for _, platform := range after {
		for _, entry := range platform.Entries {
			for _, piece := range bundlepatch.Pieces(entry) {
				stays[piece.Digest] = true
			}
		}
	}
	// An image archive is apart from a file with the same bytes, since a node may hold it repacked.
	type identity struct {
		digest    store.Digest
		isArchive bool
	}
	known := map[identity]*oldPiece{}
	for _, platform := range before {
		repositories := repositoriesOf(platform)
		for _, entry := range platform.Entries {
			if isPackage(entry) {
				continue
			}
			family := familyOf(entry, repositories)
			for _, piece := range bundlepatch.Pieces(entry) {
				id := identity{piece.Digest, bundlepatch.IsImageArchive(piece)}
				if known[id] == nil {
					known[id] = &oldPiece{Entry: piece, platform: platform, inImage: len(entry.Tar) > 0, gone: !stays[piece.Digest]}
					pieces = append(pieces, known[id])
				}
				known[id].holders |= takersOf(entry, platform.Arch)
				known[id].families = append(known[id].families, family)
			}
		}
	}
	return pieces
}
