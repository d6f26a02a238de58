package build

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/build/osimage/installiso"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Disk is a signed disk image.
type Disk struct {
	Path string
	// Digest is of the whole file.
	Digest store.Digest
	// DriveSize is that of the smallest drive which can hold it.
	DriveSize int64
	Kernel    string
}

// diskWriter writes the disks of a bundle into the scratch directory, and adds their roots to one update.
type diskWriter struct {
	content
	staging staging
	bundle  store.Digest
	update  *update.Writer
	// digests has the digest of each signed image, by its file's name.
	digests map[string]store.Digest
}

// writeAll returns the disks of every architecture, with paths relative to the scratch directory, and the update's index.
func (d diskWriter) writeAll(ctx context.Context) (disks []Disk, index oci.Descriptor, err error) {
	d.digests = map[string]store.Digest{}
	for _, part := range d.parts {
		written, err := d.write(ctx, part)
		if err != nil {
			return nil, index, err
		}
		for _, format := range d.staging.disks {
			name := format.File(d.profile.Name, part.Config.Arch)
			disks = append(disks, Disk{Path: name, Digest: d.digests[name], DriveSize: written.Size, Kernel: written.Kernel})
		}
	}
	index, err = d.update.Finish()
	return disks, index, err
}

// write makes one architecture's raw disk, and from that the other formats and its share of the update.
func (d diskWriter) write(ctx context.Context, part bundle.Part) (osimage.Written, error) {
	arch := part.Config.Arch
	d.Stepf("Writing the disk for %s", arch)
	raw, err := d.create(diskfile.Raw, arch)
	if err != nil {
		return osimage.Written{}, err
	}
	defer raw.Close()
	written, err := d.writeRaw(ctx, raw, part)
	if err != nil {
		return written, err
	}
	// Hashing an image keeps only one core busy, so the update is cut into chunks meanwhile.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.writeFormats(ctx, arch, raw, written) })
	group.Go(func() error {
		return d.update.Add(ctx, written.Update, written.Filesystem(raw), bytes.NewReader(written.Image))
	})
	if err := group.Wait(); err != nil || slices.Contains(d.staging.disks, diskfile.Raw) {
		return written, err
	}
	return written, os.Remove(raw.Name())
}

func (d diskWriter) writeRaw(ctx context.Context, raw *os.File, part bundle.Part) (none osimage.Written, err error) {
	in := osimage.Input{
		Profile: d.profile, Lock: d.lock, Digest: d.bundle, NodeProgram: d.staging.programs[part.Config.Arch],
		SigningKeys: d.signingKeys(), SecureBoot: d.keys.SecureBoot, TPMPolicy: d.keys.TPMPolicy, Warnf: d.Warnf,
	}
	if in.Platform, err = part.Open(d.sources.Store); err != nil {
		return none, err
	}
	spareDir := filepath.Join(d.staging.scratch.Dir, "repacked")
	spare, err := store.Open(spareDir)
	if err != nil {
		return none, err
	}
	defer func() { _, _ = spare.Close(), os.RemoveAll(spareDir) }() // what is left goes with the scratch directory
	// A program that cannot read its own file reuses nothing.
	self, _ := runningProgram(d.sources.Store)
	repacker := osimage.Repacker{Cache: d.sources.Store, Spare: spare, Program: self.Digest, Dir: d.staging.scratch.Dir, Stepf: d.Stepf, Warnf: d.Warnf}
	if in.Repacked, err = repacker.Open(ctx, part); err != nil {
		return none, err
	}
	if in.Spool, err = fstree.NewSpool(d.staging.scratch.Dir); err != nil {
		return none, err
	}
	defer in.Spool.Close()
	if in.Base, err = resolve.OpenBase(ctx, d.profile, d.lock, part.Config.Arch, d.sources, in.Spool); err != nil {
		return none, err
	}
	defer in.Base.Close()
	return osimage.Write(ctx, raw, in)
}

func (d diskWriter) signingKeys() (keys [][]byte) {
	for _, signer := range d.keys.Signers {
		keys = append(keys, signer.PublicKey().PEM())
	}
	return keys
}

// writeFormats signs the raw image last, since the other formats are made from it before it is shortened.
func (d diskWriter) writeFormats(ctx context.Context, arch rke2.Arch, raw *os.File, written osimage.Written) (err error) {
	installer := installiso.Input{Raw: raw, Table: written.Table, Parts: written.Parts, Rule: d.profile.OS.Install, Sign: d.keys.SecureBoot.Sign}
	if slices.Contains(d.staging.disks, diskfile.Qcow2) {
		installer.Qcow2, err = d.derive(ctx, diskfile.Qcow2, arch, func(file *os.File) error { return qcow2.Write(ctx, file, raw) })
	}
	if err == nil && slices.Contains(d.staging.disks, diskfile.ISO) {
		_, err = d.derive(ctx, diskfile.ISO, arch, func(file *os.File) error { return installiso.Write(ctx, file, installer) })
	}
	if err != nil || !slices.Contains(d.staging.disks, diskfile.Raw) {
		return err
	}
	if written.FileSize < written.Size {
		d.Stepf("Ending %s at %s, short of os.size; first boot fills a larger drive, and for a virtual machine `bundler flash` makes a copy of the full %s",
			filepath.Base(raw.Name()), bytesize.Size(written.FileSize), bytesize.Size(written.Size))
	}
	if err := gpt.Shorten(raw, written.Table, written.FileSize); err != nil {
		return err
	}
	_, err = d.sign(ctx, raw)
	return err
}

// derive creates the image of a format, has write fill it, signs it, and returns its digest.
func (d diskWriter) derive(ctx context.Context, format diskfile.Format, arch rke2.Arch, write func(*os.File) error) (store.Digest, error) {
	file, err := d.create(format, arch)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return "", err
	}
	return d.sign(ctx, file)
}

// sign writes a disk image's signatures, and returns its digest. It syncs the file while hashing it, since one waits for
// the drive and the other for the processor.
func (d diskWriter) sign(ctx context.Context, file *os.File) (store.Digest, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	d.Stepf("Signing %s", info.Name())
	synced := make(chan error, 1)
	go func() { synced <- file.Sync() }()
	hashing := d.Work("hashing", "hashed", info.Name(), info.Size())
	digests, err := diskfile.Hash(ctx, file.Name(), hashing.Update)
	hashing.Done(err)
	if err := errors.Join(err, <-synced); err != nil {
		return "", err
	}
	d.digests[info.Name()] = digests.Whole
	_, err = diskfile.Sign(ctx, file.Name(), digests, d.keys.Signers)
	return digests.Whole, err
}

func (d diskWriter) create(format diskfile.Format, arch rke2.Arch) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.staging.scratch.Dir, format.File(d.profile.Name, arch)), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
}
