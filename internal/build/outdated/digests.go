package outdated

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/spec/imagelist"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// images asks for every tag in the lock, which has those of all sites. RKE2's own images change only with its release.
func (c *checker) images() (lookups []lookup) {
	if len(c.locked.Platforms) == 0 {
		return []lookup{fixed(Item{Kind: KindImage, Name: "tags"}.unchecked("there is no lock to compare them with; run `" + c.LockCommand + "`"))}
	}
	for _, used := range c.locked.Images {
		lookups = append(lookups, c.tag(Item{Kind: KindImage, Name: used.Ref, Pinned: string(used.Digest)}, resolve.PartImages))
	}
	return lookups
}

// bases asks once for an image that several architectures share.
func (c *checker) bases() (lookups []lookup) {
	if c.profile.OS == nil {
		return nil
	}
	var seen [][2]string
	for _, arch := range c.profile.Arch {
		base, named := c.profile.OS.Base[arch]
		item := Item{Kind: KindBase, Name: base.Image}
		if base.Local != nil {
			item.Name = base.Local.Name
		} else if pin := c.locked.Platforms[arch].Base; pin != nil && pin.Image == base.Image {
			item.Pinned = string(cmp.Or(pin.Index, pin.Digest))
		}
		key := [2]string{item.Name, item.Pinned}
		if !named || slices.Contains(seen, key) {
			continue
		}
		seen = append(seen, key)
		if base.Local != nil {
			lookups = append(lookups, fixed(item.unchecked("it is a local file or directory")))
		} else {
			lookups = append(lookups, c.tag(item, resolve.PartOS))
		}
	}
	return lookups
}

// tag compares the digest that is pinned for an image with the one that its tag has. item.Name is the reference.
func (c *checker) tag(item Item, part string) lookup {
	return func(ctx context.Context) []Item {
		ref, err := imageref.Parse(item.Name)
		if err != nil {
			return []Item{item.unknown(err)}
		}
		stated := string(ref.Digest)
		item.Pinned, item.Allowed, ref.Digest = cmp.Or(item.Pinned, stated), stated, ""
		if ref.Tag == "" {
			return []Item{item.unchecked("it has no tag that could move")}
		}
		now, err := c.digestOf(ctx, ref)
		switch {
		case stated != "" && errors.Is(err, registry.ErrNotFound):
			return []Item{item.unchecked("it is pulled by its digest, and the registry lacks the tag")}
		case err != nil:
			return []Item{item.unknown(err)}
		}
		item.Allowed, item.Newest = cmp.Or(stated, string(now)), string(now)
		if item.Allowed != item.Newest {
			item.notef("the tag has moved, but the reference names a digest, which updating the lock keeps")
		}
		return []Item{item.judged(part)}
	}
}

// downloads asks for the manifests and image lists that the profile gives no sha256 for, since those follow their URL.
func (c *checker) downloads() (lookups []lookup) {
	for _, wanted := range c.profile.Addons {
		for _, source := range wanted.Manifests {
			if source.URL != "" && source.Digest == "" && !wanted.Absent {
				lookups = append(lookups, c.download(KindManifest, wanted.Name, fetch.Item{URL: source.URL, MaxSize: addon.MaxDownload}))
			}
		}
	}
	for _, list := range c.profile.Images.Lists {
		if list.URL != "" && list.Digest == "" {
			lookups = append(lookups, c.download(KindImageList, resolve.PartImages, fetch.Item{URL: list.URL, MaxSize: imagelist.MaxSize}))
		}
	}
	return lookups
}

func (c *checker) download(kind Kind, part string, file fetch.Item) lookup {
	return func(ctx context.Context) []Item {
		pin := c.pins[file.URL]
		item := Item{Kind: kind, Name: shown(file.URL), Pinned: string(pin.Digest)}
		blob, err := c.Fetcher.Get(ctx, file)
		if err != nil {
			return []Item{item.unknown(err)}
		}
		item.Allowed, item.Newest = string(blob.Digest), string(blob.Digest)
		return []Item{item.judged(part)}
	}
}

// shown returns a URL without its login and query, which may be secret.
func shown(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an address that is not valid"
	}
	return parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath()
}

// Short abbreviates the Pinned, Allowed or Newest of an item if that is a digest.
func Short(value string) string {
	if digest, err := store.ParseDigest(value); err == nil {
		return digest.Short()
	}
	return value
}
