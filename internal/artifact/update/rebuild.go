package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/pkg/store"
)

// Marker is in the file of every program that follows this package's patches, so that a build can tell from the file
// alone. It must change with patch.Version and patch.Encoders.
const Marker = "this program follows patches of version 1 for an update, with the encoders " +
	"archive deflate-1 deflate-2 deflate-3 deflate-4 deflate-5 deflate-6 deflate-7 deflate-8 deflate-9 initrd squashfs-data squashfs-sparse squashfs-table."

const withoutPatch = "bring an export made without --patch"

// File is a root filesystem or a kernel image, which a patch makes with one recipe.
type File struct {
	// Blob is what a patch calls the file. For a root, the digest is dm-verity's.
	store.Blob
	Chunks []oci.Descriptor
	// Name is for messages.
	Name string
}

// Files returns the root filesystem and the kernel image.
func (p *Platform) Files() []File {
	return []File{
		{store.Blob{Digest: p.Root.Hash, Size: p.Root.TreeOffset()}, p.root, "root"},
		{p.Image, p.image, "kernel image"},
	}
}

// Spool adds one of Files to space, verified, and returns where it is.
func (p *Platform) Spool(ctx context.Context, f File, space *scratch.File) (*io.SectionReader, error) {
	start := space.Size()
	err := p.join(ctx, space, f.Chunks)
	return space.Since(start), err
}

// Workshop is what Rebuild works with.
type Workshop struct {
	// Running has the node's root filesystem and kernel image, by the Blob of their File.
	Running map[store.Blob]io.ReaderAt
	// Dir is where the scratch files go. CheckSpace, unless it is nil, is asked for their size before they are written.
	Dir        string
	CheckSpace func(size int64) error
	// Kept receives the chunks, and must stay open for WriteRoot and ReadImage.
	Kept *scratch.File
}

// IsPatched reports whether some chunks must be made by Rebuild.
func (p *Platform) IsPatched() bool { return slices.ContainsFunc(p.Chunks(), p.isPatched) }

func (p *Platform) isPatched(chunk oci.Descriptor) bool {
	_, found := p.borrowed[chunk.Blob()]
	return !found && export.Patched(p.source, chunk.Digest)
}

// Rebuild makes the chunks that a patch replaces, checks each against the manifest, and keeps them. It starts from the
// running system, or else from one of the update's bases.
func (p *Platform) Rebuild(ctx context.Context, w Workshop) error {
	recipes, err := export.PatchOf(ctx, p.source)
	if recipes == nil {
		return err
	}
	files, size, err := p.patchedFiles(recipes)
	if err != nil {
		return err
	}
	var targets []store.Digest
	for _, f := range files {
		targets = append(targets, f.Digest)
	}
	needs, err := recipes.Needs(targets)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, Marker)
	}
	old, err := p.findOld(ctx, needs.Held, w.Running)
	if err != nil {
		return err
	}
	if w.CheckSpace != nil {
		if err := w.CheckSpace(size + needs.Scratch + old.size()); err != nil {
			return fmt.Errorf("%w\na patch needs that space while it is applied; otherwise %s", err, withoutPatch)
		}
	}
	// The windows of the decoders and encoders are large, and should not add to what the caller needs next.
	defer debug.FreeOSMemory()
	return p.follow(ctx, needs, old, files, w)
}

// patchedFiles returns the files that have a recipe to be followed, and the size of the chunks to be kept.
func (p *Platform) patchedFiles(recipes *patch.Patch) (files []File, size int64, _ error) {
	wanted := map[store.Digest]bool{}
	for _, f := range p.Files() {
		before := size
		claimed, ok := recipes.Makes(f.Digest)
		for _, chunk := range f.Chunks {
			if ok && p.isPatched(chunk) && !wanted[chunk.Digest] {
				wanted[chunk.Digest], size = true, size+chunk.Size
			}
		}
		switch {
		case size == before:
		case claimed != f.Size:
			return nil, 0, damagedPatch("it makes a %s of %d bytes, and the update's has %d", f.Name, claimed, f.Size)
		default:
			files = append(files, f)
		}
	}
	if slices.ContainsFunc(p.Chunks(), func(d oci.Descriptor) bool { return p.isPatched(d) && !wanted[d.Digest] }) {
		return nil, 0, damagedPatch("it lacks a recipe for the update's root or kernel image")
	}
	return files, size, nil
}

func damagedPatch(format string, args ...any) error {
	return failure.Verification.Errorf("the patch is damaged: %s; export it again, or %s", fmt.Sprintf(format, args...), withoutPatch)
}

func (p *Platform) follow(ctx context.Context, needs *patch.Needs, old oldFiles, files []File, w Workshop) error {
	space, err := scratch.New(w.Dir)
	if err != nil {
		return err
	}
	defer space.Close()
	held, err := old.open(ctx, space)
	if err != nil {
		return err
	}
	applier, err := needs.Prepare(ctx, held, space)
	if err != nil {
		return explain(err)
	}
	debug.FreeOSMemory()
	for _, f := range files {
		if err := applier.Write(ctx, &keeper{platform: p, space: w.Kept, due: f.Chunks}, f.Digest); err != nil {
			return explain(fmt.Errorf("making the %s: %w", f.Name, err))
		}
	}
	return nil
}

// explain adds a remedy to a wrong result, which may come from either side.
func explain(err error) error {
	if errors.Is(err, failure.Verification) {
		return fmt.Errorf("%w\neither the patch or the version that it starts from is damaged; %s", err, withoutPatch)
	}
	return err
}

// keeper cuts a file into its chunks, and keeps those that the patch replaces. The others are found elsewhere.
type keeper struct {
	platform *Platform
	space    *scratch.File
	due      []oci.Descriptor
	// done counts the bytes of due[0].
	done   int64
	hasher store.Hasher
}

func (k *keeper) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n := min(len(data)-written, int(k.due[0].Size-k.done))
		err = k.add(k.due[0], data[written:written+n])
		written += n
	}
	return written, err
}

func (k *keeper) add(chunk oci.Descriptor, data []byte) error {
	wanted := k.platform.isPatched(chunk)
	if wanted {
		if _, err := io.MultiWriter(&k.hasher, k.space).Write(data); err != nil {
			return err
		}
	}
	k.done += int64(len(data))
	if k.done < chunk.Size {
		return nil
	}
	made := k.hasher.Blob()
	k.due, k.done, k.hasher = k.due[1:], 0, store.Hasher{}
	if !wanted {
		return nil
	}
	if made != chunk.Blob() {
		return failure.Verification.Errorf("the patch does not give the signed chunk %s", chunk.Digest)
	}
	k.platform.borrowed[made] = place{k.space.Since(k.space.Size() - chunk.Size), 0}
	return nil
}
