package image

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// contents is what one archive holds: an image, and all its names within one repository.
type contents struct {
	image *selection
	tags  []string // sorted, never empty
	// pinned is the name repository@digest, or "" if no reference has a digest.
	pinned string
}

// Archives returns the tar files from which RKE2 imports the images for arch. Fetch must have stored the images. Each
// gets its own file, named by content, so an upgrade leaves the files of unchanged images alone.
func Archives(blobs *store.Store, images []lock.Image, arch rke2.Arch) ([]bundle.Entry, error) {
	archives, err := group(blobs, slices.DeleteFunc(slices.Clone(images), func(image lock.Image) bool { return !image.Has(arch) }), arch)
	if err != nil {
		return nil, err
	}
	var entries []bundle.Entry
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		members, err := archives[name].members(blobs)
		if err != nil {
			return nil, err
		}
		path := fmt.Sprintf("%s/bundler-images.linux-%s.%s.tar", layout.ImagesDir, arch, bundle.Recipe(members).Short())
		entries = append(entries, bundle.NewTar(path, 0o644, members))
	}
	return entries, nil
}

// group collects the names of each image under the key repository@digest. RKE2 needs a tag in every archive, so a
// reference by digest gets a generated tag if it has none, or if its tag also refers to another image.
func group(blobs *store.Store, images []lock.Image, arch rke2.Arch) (map[string]contents, error) {
	refs := make([]imageref.Reference, len(images))
	digests := map[string]store.Digest{} // the digest of each tag, or "" if it has several
	for i, image := range images {
		var err error
		if refs[i], err = imageref.Parse(image.Ref); err != nil {
			return nil, err
		}
		tag := refs[i].Name() + ":" + refs[i].Tag
		if other, taken := digests[tag]; taken && other != image.Digest {
			image.Digest = ""
		}
		digests[tag] = image.Digest
	}

	stored := storedIn(blobs)
	archives := map[string]contents{}
	for i, ref := range refs {
		selected, err := stored.locked(images[i], arch)
		if err != nil {
			return nil, err
		}
		key, tag := ref.Name()+"@"+string(images[i].Digest), ref.Name()+":"+ref.Tag
		c := archives[key]
		if ref.Digest != "" {
			c.pinned = key
			if ref.Tag == "" || digests[tag] != ref.Digest {
				tag = ref.Name() + ":bundler-" + ref.Digest.Short()
			}
		}
		if at, found := slices.BinarySearch(c.tags, tag); !found {
			c.tags = slices.Insert(c.tags, at, tag)
		}
		c.image = selected
		archives[key] = c
	}
	return archives, nil
}

// members lists the tar's files. manifest.json is first: RKE2 reads each archive up to it to find its runtime image.
func (c contents) members(blobs *store.Store) ([]bundle.TarMember, error) {
	saved, err := json.Marshal([]savedImage{c.saved()})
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
		blob, err := derived.Put(blobs, file.data)
		if err != nil {
			return nil, err
		}
		members = append(members, bundle.TarMember{Name: file.name, Size: blob.Size, Digest: blob.Digest})
	}

	for _, part := range c.image.parts() {
		if blob, _ := blobs.Stat(part.Digest); blob != part {
			return nil, fmt.Errorf("image %s: %s left the cache during the build; build again", c.tags[0], part.Digest)
		}
		members = append(members, bundle.TarMember{Name: memberName(part.Digest), Size: part.Size, Digest: part.Digest})
	}
	return members, nil
}

func memberName(digest store.Digest) string { return "blobs/sha256/" + digest.Hex() }

// savedImage is an entry of manifest.json, as `docker save` writes it.
type savedImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (c contents) saved() savedImage {
	image := savedImage{Config: memberName(c.image.config.Digest), RepoTags: c.tags, Layers: []string{}}
	for _, layer := range c.image.layers {
		image.Layers = append(image.Layers, memberName(layer.Digest))
	}
	return image
}

// index lists the tags first, because RKE2 stops processing imported names at the first one that has no tag.
func (c contents) index() oci.Index {
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex}
	names := slices.Clone(c.tags)
	if c.pinned != "" {
		names = append(names, c.pinned)
	}
	for _, name := range names {
		root := c.image.path[0]
		root.Annotations = map[string]string{oci.AnnotationImageName: name, oci.AnnotationRefName: name}
		index.Manifests = append(index.Manifests, root)
	}
	return index
}
