package export

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	block   = 512
	trailer = 2 * block
)

// Since makes an export a delta.
type Since struct {
	Base
	// Holds reports whether the site has a blob already.
	Holds func(store.Digest) bool
	// Patch, if set, makes the delta a patch.
	Patch *Patch
}

// Plan is an export that has yet to be written. Its bytes depend only on the artifact, what is attached to it, and the base.
type Plan struct {
	// Size is the length of the tar. Whole is the length that it would have if it were not a delta.
	Size, Whole int64
	// Signed says that the artifact has a signature, by whatever key.
	Signed bool

	// Carried lists the layers that the tar holds.
	Carried []oci.Descriptor

	source  oci.Source
	patch   *Patch
	members []planned
}

// planned is a member of the tar. If Data is nil, its content is streamed from the source.
type planned struct {
	name string
	oci.Content
}

// NewPlan reads only the manifests under root. since may be nil.
func NewPlan(ctx context.Context, src oci.Source, root oci.Descriptor, since *Since) (*Plan, error) {
	attached, err := oci.FindAttached(ctx, src, root)
	if err != nil {
		return nil, err
	}
	if since != nil && since.Patch != nil {
		// A disk's SBOM alone is larger than most patches.
		attached = slices.DeleteFunc(attached, oci.Attached.IsReport)
	}
	return newPlan(ctx, src, root, attached, since)
}

// NewPlanForNodes is NewPlan without the attestations, which no node reads.
func NewPlanForNodes(ctx context.Context, src oci.Source, root oci.Descriptor, since *Since) (*Plan, error) {
	signatures, err := oci.FindSignatures(ctx, src, root)
	if err != nil {
		return nil, err
	}
	return newPlan(ctx, src, root, signatures, since)
}

func newPlan(ctx context.Context, src oci.Source, root oci.Descriptor, attached []oci.Attached, since *Since) (*Plan, error) {
	// Registries list these in no fixed order, and the tar must be reproducible.
	slices.SortFunc(attached, func(a, b oci.Attached) int { return cmp.Compare(a.Digest, b.Digest) })
	manifests := oci.Descriptors(attached)
	signatures := oci.Descriptors(slices.DeleteFunc(attached, func(a oci.Attached) bool { return a.Attests }))
	graph, err := oci.Walk(ctx, src, append([]oci.Descriptor{root}, manifests...)...)
	if err != nil {
		return nil, err
	}
	listed, err := graph.LayoutIndex(root, manifests)
	if err != nil {
		return nil, err
	}
	index, err := json.Marshal(listed)
	if err != nil {
		return nil, err
	}
	head, layers, err := divide(graph, signatures)
	if err != nil {
		return nil, err
	}

	p := &Plan{source: src, Signed: len(signatures) > 0}
	n := note{Version: version, Index: store.BlobOf(index).Digest}
	if p.members, p.Whole, err = arrange(n, index, head, layers); err != nil {
		return nil, err
	}
	p.Size = p.Whole
	if since != nil {
		if err := since.addTo(ctx, &n); err != nil {
			return nil, err
		}
		p.patch, layers = since.Patch, slices.DeleteFunc(layers, since.leavesOut)
		if p.members, p.Size, err = arrange(n, index, head, layers); err != nil {
			return nil, err
		}
	}
	for _, layer := range layers {
		p.Carried = append(p.Carried, layer.Descriptor)
	}
	return p, oci.Require(src, p.Carried)
}

func (s *Since) addTo(ctx context.Context, n *note) (err error) {
	s.Base.Patch = s.Patch != nil
	if s.Patch != nil {
		n.Patch, err = s.Patch.note(ctx)
	}
	n.Base, n.Version = &s.Base, n.neededVersion()
	return err
}

func (s *Since) leavesOut(c oci.Content) bool {
	return s.Holds(c.Digest) || s.Patch != nil && s.Patch.Replaces[c.Digest]
}

// divide separates the head (manifests, configs, lock and signatures) from the layers. The head comes first and is
// never omitted, so that a reader can verify the signature and learn what it needs before any payload.
func divide(graph oci.Graph, signatures []oci.Descriptor) (head, layers []oci.Content, err error) {
	describes, placed := map[store.Digest]bool{}, map[store.Digest]bool{}
	for _, m := range graph.Manifests {
		manifest, err := m.Decode()
		if err != nil {
			return nil, nil, err
		}
		signs := slices.ContainsFunc(signatures, func(d oci.Descriptor) bool { return d.Digest == m.Digest })
		if manifest.Config != nil {
			describes[manifest.Config.Digest] = true
		}
		for _, layer := range manifest.Layers {
			if signs || layer.MediaType == bundle.LockType {
				describes[layer.Digest] = true
			}
		}
		placed[m.Digest] = true
		head = append(head, m)
	}
	for _, d := range graph.Blobs {
		switch {
		case placed[d.Digest]:
		case describes[d.Digest]:
			head = append(head, oci.Content{Descriptor: d})
		default:
			layers = append(layers, oci.Content{Descriptor: d})
		}
		placed[d.Digest] = true
	}

	slices.SortFunc(head, func(a, b oci.Content) int { return cmp.Compare(a.Digest, b.Digest) })
	if size := oci.TotalSize(head); size > maxHead-2*maxNote || len(placed) > maxMembers-3 {
		return nil, nil, failure.Input.Errorf("the bundle has %d blobs and %s of metadata, more than an export holds; split the profile", len(placed), bytesize.Size(size))
	}
	return head, layers, nil
}

func arrange(n note, index []byte, head, layers []oci.Content) (members []planned, size int64, err error) {
	list := func(contents []oci.Content) []store.Digest {
		digests := []store.Digest{}
		for _, c := range contents {
			digests = append(digests, c.Digest)
			members = append(members, planned{oci.BlobName(c.Digest), c})
		}
		return digests
	}
	n.Head = list(head)
	n.Layers = list(layers)
	if n.Patch != nil {
		members = append(members, planned{patchFile, oci.Content{Descriptor: oci.Descriptor{Digest: n.Patch.Digest, Size: n.Patch.Size}}})
	}
	text, err := n.encode()
	members = slices.Insert(members, 0,
		planned{noteFile, oci.NewContent("", text)},
		planned{oci.MarkerFile, oci.NewContent("", []byte(oci.Marker))},
		planned{oci.IndexFile, oci.NewContent("", index)})
	size = trailer
	for _, m := range members {
		size += block + m.Size + padding(m.Size)
	}
	return members, size, err
}

func padding(size int64) int64 { return -size & (block - 1) }
