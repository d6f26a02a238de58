// Package scan finds out what RKE2's archives and those of the CNI plugins hold, in the form that the lock records.
// It unpacks an archive only if neither the lock nor the cache has the answer.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Archive is a pinned download whose contents a build needs to know.
type Archive struct {
	lock.Input
	Arch rke2.Arch
	// HasImages tells an image archive from an archive of programs.
	HasImages bool
	// Part is the argument of `lock --update` that pins the archive again.
	Part string
}

// Archives lists the archives of a platform, in the order in which the lock records their contents.
func Archives(arch rke2.Arch, pinned lock.Platform) (archives []Archive) {
	if pinned.Tarball != nil {
		archives = append(archives, Archive{*pinned.Tarball, arch, false, "rke2"})
	}
	for _, images := range pinned.ImageArchives {
		archives = append(archives, Archive{images.Input, arch, true, "rke2"})
	}
	for _, plugins := range pinned.CNIPlugins {
		archives = append(archives, Archive{plugins.Input, arch, false, "cniPlugins"})
	}
	return archives
}

// Complete returns the platform with correct contents for all its archives, which must be in the store.
func Complete(ctx context.Context, blobs *store.Store, arch rke2.Arch, pinned lock.Platform) (lock.Platform, error) {
	var all []lock.Contents
	for _, a := range Archives(arch, pinned) {
		contents, ok := pinned.ContentsOf(arch, a.Input)
		if !ok {
			var err error
			if contents, err = a.Contents(ctx, blobs); err != nil {
				return lock.Platform{}, err
			}
		}
		all = append(all, contents)
	}
	pinned.Contents = all
	return pinned, nil
}

// Contents reads the archive from the store, unless the cache has the result.
func (a Archive) Contents(ctx context.Context, blobs *store.Store) (lock.Contents, error) {
	if contents, ok := derived.Load[lock.Contents](blobs, a.tag()); ok && contents.Describes(a.Arch, a.Input) {
		return contents, nil
	}
	return a.Scan(ctx, blobs)
}

// Scan reads the archive from the store, which also verifies it, and caches the result for Contents.
func (a Archive) Scan(ctx context.Context, blobs *store.Store) (lock.Contents, error) {
	var contents lock.Contents
	err := Read(ctx, blobs, a.Input, func(r io.Reader) (err error) {
		contents, err = a.unpack(r)
		return err
	})
	if err != nil {
		return lock.Contents{}, err
	}
	return a.save(blobs, contents), nil
}

// Remember caches what the caller has found in an image archive, so that Contents need not read it again.
func (a Archive) Remember(blobs *store.Store, scanned archive.Scanned) {
	a.save(blobs, a.ofImages(scanned))
}

func (a Archive) tag() string { return "contents/" + string(a.Arch) + "/" + string(a.Digest) }

// save returns the contents sealed. It ignores a failure to cache them, so that a read-only cache serves a build.
func (a Archive) save(blobs *store.Store, contents lock.Contents) lock.Contents {
	contents = contents.Seal(a.Arch, a.Input)
	_ = derived.Save(blobs, a.tag(), contents)
	return contents
}

func (a Archive) unpack(r io.Reader) (lock.Contents, error) {
	if a.HasImages {
		// Free this zstd window before the next archive allocates its own.
		defer runtime.GC()
		scanned, err := archive.ScanImages(r, a.Name(), rke2.MaxWindow)
		return a.ofImages(scanned), err
	}
	members, err := archive.List(r, ".tar.gz")
	var contents lock.Contents
	for _, m := range members {
		contents.Members = append(contents.Members, lock.Member{Path: m.Path, Link: m.Link, Executable: m.Mode&0o111 != 0, Size: m.Size, Digest: m.Digest})
		contents.Foreign = append(contents.Foreign, Foreign(a.Arch, lock.Built{Name: m.Path, Arch: string(m.Arch)})...)
	}
	return contents, err
}

func (a Archive) ofImages(scanned archive.Scanned) lock.Contents {
	contents := lock.Contents{Listing: scanned.Contents.Listing, Unpacked: scanned.Contents.Size, Foreign: Foreign(a.Arch, Built(scanned.Images)...)}
	for _, image := range scanned.Images {
		for _, tag := range image.RepoTags {
			if ref, err := imageref.Parse(tag); err == nil && image.ID != "" {
				contents.Images = append(contents.Images, lock.ImageID{Ref: ref.String(), ID: image.ID})
			}
		}
	}
	return contents
}

// Built returns the name and the architecture of each image.
func Built(images []archive.Image) (built []lock.Built) {
	for _, image := range images {
		built = append(built, lock.Built{Name: "the image " + strings.Join(image.RepoTags, ", "), Arch: image.Architecture})
	}
	return built
}

// Foreign returns those of built that declare another architecture than arch.
func Foreign(arch rke2.Arch, built ...lock.Built) (foreign []lock.Built) {
	for _, b := range built {
		declared, _ := rke2.ParseArch(b.Arch)
		// BuildKit gives its attestations the architecture unknown.
		if declared != arch && b.Arch != "" && b.Arch != "unknown" {
			foreign = append(foreign, b)
		}
	}
	return foreign
}

// Entries returns the members of an archive of programs as entries with relative paths.
func Entries(contents lock.Contents) (entries []layout.Entry) {
	for _, m := range contents.Members {
		entry := layout.NewFile(m.Path, 0o644, store.Blob{Digest: m.Digest, Size: m.Size})
		switch {
		case m.Link != "":
			entry = layout.Entry{Path: m.Path, Type: layout.Symlink, Link: m.Link}
		case m.Executable:
			entry.Mode = 0o755
		}
		entries = append(entries, entry)
	}
	return entries
}

// Read passes a stored archive to use. An error of use's counts as a failed verification.
func Read(ctx context.Context, blobs *store.Store, input lock.Input, use func(io.Reader) error) error {
	file, err := blobs.OpenVerified(ctx, input.Digest)
	if err == nil {
		defer file.Close()
		err = failure.Verification.Mark(use(stream.Reader(ctx, file)))
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", input.URL, err)
	}
	// Report cancellation even without an error, because a truncated layer looks like one with fewer files.
	return cmp.Or(ctx.Err(), err)
}
