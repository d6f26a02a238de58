package registry

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
)

// maxOlderTags bounds the tags of a repository whose images are searched for layers. Those that sort last are taken.
const maxOlderTags = 16

// heldBlob is a layer that a manifest of a repository lists.
type heldBlob struct {
	oci.Descriptor
	holder *destination
}

func (p *ImagePush) notePackings(holder *destination, layers []oci.Descriptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, layer := range layers {
		if plain, known := plainDigest(layer); known && layer.Check() == nil {
			p.packings[plain] = append(p.packings[plain], heldBlob{layer, holder})
		}
	}
}

// reuse finds the layers that the registry has in some form. It looks in the images that Find saw, and for the rest in
// the other images of their repositories, such as those of the last release.
func (c *compression) reuse(ctx context.Context, layers []Plain) error {
	if err := c.choose(ctx, layers); err != nil {
		return err
	}
	var images []Image
	for _, plain := range layers {
		if _, found := c.forms[plain.Layer.Digest]; !found {
			images = append(images, Image{Repository: plain.Repository})
		}
	}
	c.distribute(images)
	if err := c.each(c.readOlderTags)(ctx); err != nil {
		return err
	}
	return c.choose(ctx, layers)
}

// choose prefers a compressed form to a plain one, and makes the same choice whatever order they were found in.
func (c *compression) choose(ctx context.Context, layers []Plain) error {
	for _, plain := range layers {
		digest := plain.Layer.Digest
		candidates := c.packings[digest]
		delete(c.packings, digest)
		slices.SortFunc(candidates, func(a, b heldBlob) int {
			return cmp.Or(cmp.Compare(b.MediaType, a.MediaType), cmp.Compare(a.Digest, b.Digest))
		})
		for _, held := range candidates {
			if _, chosen := c.forms[digest]; chosen || held.Digest != digest && held.MediaType != string(c.as) {
				continue
			}
			switch state, err := held.holder.look(ctx, held.Descriptor); {
			case err != nil:
				return held.holder.failed(err)
			case state == lacking:
			case held.Digest == digest:
				c.forms[digest], c.holders[digest] = plain.Layer, held.holder
			default:
				c.forms[digest], c.holders[held.Digest] = c.as.describe(held.Blob(), digest), held.holder
			}
		}
	}
	return nil
}

// readOlderTags ignores errors, since it only saves work, and a login may lack the right to list tags.
func (c *compression) readOlderTags(ctx context.Context, to *destination) error {
	tags, _ := to.tags(ctx)
	// Tags of signatures would sort last, and crowd out those of images.
	tags = slices.DeleteFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "sha256-") })
	slices.Sort(tags)
	queue := tags[max(len(tags)-maxOlderTags, 0):]
	for i := 0; i < min(len(queue), maxVisits); i++ {
		m, err := to.manifest(ctx, url.PathEscape(queue[i]))
		if err != nil {
			continue
		}
		doc, _ := m.Decode()
		c.notePackings(to, doc.Layers)
		for _, child := range doc.Manifests {
			if child.Check() == nil {
				queue = append(queue, string(child.Digest))
			}
		}
	}
	return ctx.Err()
}
