package image

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/internal/registry"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// annotationName holds the name that containerd gives an image, letter for letter.
const annotationName = "io.containerd.image.name"

// contents holds the images of one archive by name.
type contents struct {
	tags, digests map[string]*selection
}

// Archives describes the files from which RKE2 imports the images that run on
// arch, out of what Fetch stored. References with a digest get an archive of
// their own: RKE2 imports a name without a tag, but then logs the whole archive
// as failed and imports it again at every start.
func Archives(blobs *store.Store, images []lock.Image, arch rke2.Arch) ([]bundle.Entry, error) {
	images = slices.DeleteFunc(slices.Clone(images), func(image lock.Image) bool { return !image.Has(arch) })
	refs := make([]registry.Reference, len(images))
	meanings := map[string]store.Digest{} // of each tag; empty if it has several
	for i, image := range images {
		var err error
		if refs[i], err = registry.Parse(image.Ref); err != nil {
			return nil, err
		}
		tag := refs[i].Name() + ":" + refs[i].Tag
		if other, taken := meanings[tag]; taken && other != image.Digest {
			image.Digest = ""
		}
		meanings[tag] = image.Digest
	}

	stored := reader{
		manifest: func(digest store.Digest) ([]byte, error) { return blobs.Read(digest, oci.MaxManifestSize) },
		config:   func(d oci.Descriptor) ([]byte, error) { return blobs.Read(d.Digest, maxConfigSize) },
	}
	byTag := contents{tags: map[string]*selection{}}
	byDigest := contents{tags: map[string]*selection{}, digests: map[string]*selection{}}
	for i, ref := range refs {
		s, err := stored.locked(images[i], arch)
		if err != nil {
			return nil, err
		}
		tag := ref.Name() + ":" + ref.Tag
		if ref.Digest == "" {
			byTag.tags[tag] = s
			continue
		}
		if ref.Tag == "" || meanings[tag] != ref.Digest {
			tag = ref.Name() + ":bundler-" + ref.Digest.Short()
		}
		byDigest.tags[tag], byDigest.digests[ref.Name()+"@"+string(ref.Digest)] = s, s
	}

	var entries []bundle.Entry
	for _, c := range []contents{byTag, byDigest} {
		if len(c.tags) == 0 {
			continue
		}
		members, err := c.members(blobs)
		if err != nil {
			return nil, err
		}
		path := fmt.Sprintf("%s/bundler-images.linux-%s.%s.tar", layout.ImagesDir, arch, bundle.Recipe(members).Short())
		entries = append(entries, bundle.NewTar(path, 0o644, members))
	}
	return entries, nil
}

// members starts with manifest.json, since RKE2 reads every archive as far as
// that file in search of its runtime image.
func (c contents) members(blobs *store.Store) ([]bundle.TarMember, error) {
	saved, err := json.Marshal(c.saved())
	if err != nil {
		return nil, err
	}
	index, err := json.Marshal(c.index())
	if err != nil {
		return nil, err
	}
	var members []bundle.TarMember
	for _, file := range []struct {
		name string
		data []byte
	}{{"manifest.json", saved}, {"oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`)}, {"index.json", index}} {
		blob, err := blobs.Put(bytes.NewReader(file.data))
		if err != nil {
			return nil, err
		}
		members = append(members, bundle.TarMember{Name: file.name, Size: blob.Size, Digest: blob.Digest})
	}

	added := map[store.Digest]bool{}
	for _, tag := range slices.Sorted(maps.Keys(c.tags)) {
		for _, d := range slices.Concat(c.tags[tag].path, c.tags[tag].blobs()) {
			if added[d.Digest] {
				continue
			}
			added[d.Digest] = true
			if blob, _ := blobs.Stat(d.Digest); blob != d.Blob() {
				return nil, fmt.Errorf("image %s: %s left the cache during the build; build again", tag, d.Digest)
			}
			members = append(members, bundle.TarMember{Name: memberName(d), Size: d.Size, Digest: d.Digest})
		}
	}
	return members, nil
}

func memberName(d oci.Descriptor) string { return "blobs/sha256/" + d.Digest.Hex() }

// savedImage is an entry of manifest.json, as `docker save` writes it.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (c contents) saved() []*savedImage {
	var images []*savedImage
	byManifest := map[store.Digest]*savedImage{}
	for _, tag := range slices.Sorted(maps.Keys(c.tags)) {
		s := c.tags[tag]
		image := byManifest[s.manifest().Digest]
		if image == nil {
			image = &savedImage{Config: memberName(s.config), Layers: []string{}}
			for _, layer := range s.layers {
				image.Layers = append(image.Layers, memberName(layer))
			}
			images, byManifest[s.manifest().Digest] = append(images, image), image
		}
		image.RepoTags = append(image.RepoTags, tag)
	}
	return images
}

// index lists the tags first, since RKE2's work on imported names stops at the first without one.
func (c contents) index() oci.Index {
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex}
	for _, names := range []map[string]*selection{c.tags, c.digests} {
		for _, name := range slices.Sorted(maps.Keys(names)) {
			root := names[name].path[0]
			root.Annotations = map[string]string{annotationName: name, oci.AnnotationRefName: name}
			index.Manifests = append(index.Manifests, root)
		}
	}
	return index
}
