package archcheck

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"runtime"
	"strings"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// member is a program or an image, with the architecture that it declares.
type member struct{ Name, Arch string }

// reader lists the members of an archive. name is the archive's file name, which gives its format.
type reader func(r io.Reader, name string) ([]member, error)

func recordTag(archive store.Digest) string { return "architectures/v1/" + string(archive) }

// members reads an archive only once per cache. It returns nothing for an archive that is not in the store, or that is
// malformed, which the stage that unpacks it reports.
func (c Checker) members(ctx context.Context, digest store.Digest, name string, read reader) ([]member, error) {
	if members, ok := derived.Load[[]member](c.Blobs, recordTag(digest)); ok {
		return members, nil
	}
	if _, stored := c.Blobs.Stat(digest); !stored {
		return nil, nil
	}
	file, err := c.Blobs.OpenVerified(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	members, err := read(stream.Reader(ctx, file), name)
	if err != nil {
		return nil, ctx.Err()
	}
	return members, derived.Save(c.Blobs, recordTag(digest), members)
}

// Remember caches the images that the caller found in a stored archive, so that Pins need not read it again.
func Remember(blobs *store.Store, digest store.Digest, images []archive.Image) error {
	return derived.Save(blobs, recordTag(digest), imageMembers(images))
}

func readImages(r io.Reader, name string) ([]member, error) {
	// Free this zstd window before the next archive allocates its own.
	defer runtime.GC()
	scanned, err := archive.ScanImages(r, name, rke2.MaxWindow)
	return imageMembers(scanned.Images), err
}

// sampleImages reads only the image configs near the start of an archive, and at least one. The whole archive was
// checked when it was pinned, so a locked build with an empty cache need not unpack gigabytes.
func sampleImages(r io.Reader, name string) (members []member, err error) {
	const sample, maxConfig = 16 << 20, 1 << 20
	defer runtime.GC()
	var offset int64
	err = archive.WalkFile(r, name, archive.Images, func(header *tar.Header, content io.Reader) error {
		offset += header.Size
		if offset > sample && len(members) > 0 {
			return fs.SkipAll
		}
		var config struct{ Architecture string }
		if header.Size <= maxConfig && json.NewDecoder(content).Decode(&config) == nil && config.Architecture != "" {
			members = append(members, member{"the image of " + header.Name, config.Architecture})
		}
		return nil
	})
	return members, err
}

func imageMembers(images []archive.Image) (members []member) {
	for _, image := range images {
		members = append(members, member{"the image " + strings.Join(image.RepoTags, ", "), image.Architecture})
	}
	return members
}

func readPrograms(r io.Reader, name string) (members []member, err error) {
	err = archive.WalkFile(r, name, archive.Programs, func(header *tar.Header, content io.Reader) error {
		arch, err := rke2.ArchOfProgram(content)
		if err != nil || arch == "" {
			return err
		}
		members = append(members, member{header.Name, string(arch)})
		if header.Name == "bin/rke2" {
			// This is the only program in RKE2's tarball, and nearly all of its size.
			return fs.SkipAll
		}
		return nil
	})
	return members, err
}

// program returns a stored file's architecture if it is amd64 or arm64. A program for any other may be intended, such
// as a 32-bit tool or device firmware.
func (c Checker) program(digest store.Digest) ([]member, error) {
	file, err := c.Blobs.Open(digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	arch, err := rke2.ArchOfProgram(file)
	if arch != rke2.AMD64 && arch != rke2.ARM64 {
		return nil, err
	}
	return []member{{"the program", string(arch)}}, nil
}
