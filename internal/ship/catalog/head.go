package catalog

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// listed is one name in the manifest.json with which RKE2's archives begin.
type listed struct {
	name imageref.Reference
	archive.Image
}

func (l listed) members() []string { return append([]string{l.Config}, l.Layers...) }

func (l listed) isIn(c contents) bool {
	return !slices.ContainsFunc(l.members(), func(name string) bool {
		_, ok := c.find(name)
		return !ok
	})
}

var hexDigest = regexp.MustCompile(`\b[0-9a-f]{64}\b`)

// digestIn returns the digest in a member's name, or "". Docker and crane name a config after its digest. They name a
// layer so too, except that Docker before version 25 uses an ID, which matches no content.
func digestIn(name string) store.Digest {
	hex := hexDigest.FindString(name)
	if hex == "" {
		return ""
	}
	return store.Digest("sha256:" + hex)
}

// preview learns the names of all images. It reads the head of each of RKE2's archives, and scans the others. A head
// is trusted if the bundle signs its listing, or else once the packed archive has been hashed, as it is with verify.
func (all *Archives) preview(ctx context.Context, verify bool) error {
	return all.each(ctx, func(ctx context.Context, a *Archive) error {
		if a.isRKE2s() {
			if err := a.readHead(ctx, verify); err != nil || a.head != nil {
				return err
			}
		}
		return all.scan(ctx, a)
	})
}

// readHead leaves the head nil if the archive begins in any other way than upstream's. A scan then finds out why.
func (a *Archive) readHead(ctx context.Context, verify bool) error {
	return a.stream(ctx, func(r io.Reader) error {
		saved := firstManifest(r, a.entry.Path)
		listing, identified := archive.ListingOf(saved)
		signed, isSigned := bundle.ContentsOf(a.platform.Layer(a.entry.Digest))
		if !identified || len(saved) == 0 || isSigned && signed.Listing != store.BlobOf(listing.Encode()).Digest {
			return nil
		}
		if verify || !isSigned {
			if _, err := io.Copy(io.Discard, r); err != nil {
				return err
			}
		}
		a.head = namesOf(saved)
		return nil
	})
}

func firstManifest(r io.Reader, name string) (saved []archive.Image) {
	err := archive.WalkFile(r, name, archive.Images, func(header *tar.Header, content io.Reader) error {
		if header.Name == "manifest.json" {
			if err := json.NewDecoder(io.LimitReader(content, maxDocument)).Decode(&saved); err != nil {
				return err
			}
		}
		return fs.SkipAll
	})
	if err != nil {
		return nil
	}
	for i := range saved {
		saved[i].ID = digestIn(saved[i].Config)
	}
	return saved
}

// namesOf returns nil unless every image has tags and no other names, since an OCI index may then name more images.
func namesOf(saved []archive.Image) (head []listed) {
	seen := map[imageref.Reference]bool{}
	for _, image := range saved {
		if len(image.RepoTags) == 0 {
			return nil
		}
		for _, tag := range image.RepoTags {
			name, err := imageref.Parse(tag)
			if err != nil || name.Tag == "" || name.Digest != "" || seen[name] {
				return nil
			}
			seen[name], head = true, append(head, listed{name, image})
		}
	}
	return head
}
