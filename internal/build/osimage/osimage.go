// Package osimage assembles a bootable disk from a base, a bundle and bundler-node.
package osimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// unpackFactor estimates how much an image archive grows in containerd, which keeps both blobs and snapshots.
	unpackFactor = 5
	// firstSequence is the sequence number of a new disk's boot entry.
	firstSequence = 1
)

// Input is everything that a disk is built from. Profile.OS must be set, and Write modifies Base.
type Input struct {
	Profile     *profile.Profile
	Lock        *lock.Lock
	Base        *osbase.Base
	Digest      store.Digest // of the bundle that Platform belongs to
	Platform    *bundle.Platform
	NodeProgram []byte
	// Repacked is Platform as a Repacker opens it. Unless it is nil, the root's content comes from there.
	Repacked *bundle.Platform
	// SigningKeys are the PEM public keys of this build's signers. The node will accept updates that they sign.
	SigningKeys [][]byte
	// SecureBoot signs the loader and the kernel image, unless it is nil.
	SecureBoot *secureboot.Signer
	// TPMPolicy is set if and only if the profile has os.encrypt.
	TPMPolicy *pcrpolicy.Signer
	Spool     *fstree.Spool
	Warnf     func(string, ...any)
}

// Written describes a disk.
type Written struct {
	*gpt.Table
	// FileSize is the size to which the file should be shortened if it is to be a raw image.
	FileSize int64
	Root     bootspec.Root
	Kernel   string
	// Parts make up the kernel image, and Loader is systemd-boot. With Secure Boot, Loader and Image are signed.
	Parts  uki.Parts
	Loader []byte
	// Image is the kernel image on the ESP. Update describes it and the root to a node that upgrades to them.
	Image  []byte
	Update update.Config
}

// Filesystem reads the root, without its hash tree, from the disk.
func (w Written) Filesystem(disk io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(disk, w.Partitions[bootspec.RootA].Offset, w.Root.TreeOffset())
}

// Write writes a sparse raw disk to file, which must be empty and open for reading and writing.
func Write(ctx context.Context, file *os.File, in Input) (Written, error) {
	kern, err := assemble(ctx, in)
	if err != nil {
		return Written{}, err
	}
	system, tree := in.Profile.OS, in.Base.Root
	parts := uki.Parts{Stub: kern.Stub, Kernel: kern.Image, Version: kern.Version, Args: slices.Concat(in.Base.KernelArgs, kern.Args, system.KernelArgs)}
	if parts.Initrd, err = kern.Initrd(in.NodeProgram); err != nil {
		return Written{}, err
	}
	if parts.OSRelease, err = tree.ReadFile("/etc/os-release"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Written{}, err
	}
	if err := stamp(in, parts); err != nil {
		return Written{}, err
	}
	builder, err := gpt.New(file, gpt.Options{
		SectorSize: system.SectorSize, Size: system.Size, RootSize: system.RootSize,
		BootSize:   int64(len(parts.Stub) + len(parts.Kernel) + len(parts.Initrd)),
		DataNeeded: unpackFactor*bake.ImageBytes(in.Platform) + encryptionOverhead(in),
	})
	if err != nil {
		return Written{}, err
	}
	parts.Root, err = verity.Seal(builder.Slot(), func(slot io.WriterAt) (int64, error) { return squashfs.Write(ctx, slot, tree) })
	if err != nil {
		return Written{}, err
	}
	written := Written{Root: parts.Root, Kernel: kern.Version, Parts: parts, Loader: kern.Loader}
	if written.Update, err = describeUpdate(ctx, in, parts); err != nil {
		return Written{}, err
	}
	if written.Image, err = kernelImage(in, parts); err != nil {
		return Written{}, err
	}
	esp, err := espFiles(in, written, describeNetboot(in.Profile, kern))
	if err != nil {
		return Written{}, err
	}
	written.Table, err = builder.Finish(parts.Root, verity.Size(parts.Root.Blocks), esp)
	written.FileSize = builder.FileSize()
	return written, err
}

func kernelImage(in Input, parts uki.Parts) ([]byte, error) {
	image, err := imageWithPolicy(in, parts)
	if err != nil {
		return nil, err
	}
	if image, err = in.SecureBoot.Sign(image); err != nil {
		return nil, fmt.Errorf("sign the kernel image: %w", err)
	}
	return image, nil
}

// stamp stores in the root the digest of its kernel image, built with a placeholder root hash. A node identifies an
// update by its root, and would otherwise skip one that changes only a kernel argument or the Secure Boot key.
func stamp(in Input, parts uki.Parts) error {
	parts.Root = bootspec.Root{Hash: store.BlobOf(nil).Digest}
	image, err := kernelImage(in, parts)
	if err != nil {
		return err
	}
	return in.Base.Root.Put(bootspec.Dir+"/boot-digest", fstree.File(0o644, fmt.Appendln(nil, store.BlobOf(image).Digest)))
}

func espFiles(in Input, written Written, netboot *diskfile.Netboot) (map[string][]byte, error) {
	contents, err := diskfile.NewContents(in.Digest, in.Platform)
	if err != nil {
		return nil, err
	}
	contents.DriveSize, contents.Netboot = gpt.RoundSize(in.Profile.OS.Size), netboot
	if in.TPMPolicy != nil {
		contents.MarkEncrypted()
	}
	ways := findWaysIn(in)
	contents.SetLogin(ways.console, ways.needsPassword())
	contents.ClosedAtFirst = ways.closedAtFirst()
	if contents.NeedsSite() {
		contents.Keys = written.Update.Keys
	}
	files, err := contents.ESPFiles()
	maps.Copy(files, uki.ESP(in.Platform.Arch, written.Loader, written.Image, firstSequence))
	return files, err
}
