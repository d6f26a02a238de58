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
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/build/osimage/installiso"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Disk is a signed disk image.
type Disk struct {
	Path string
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
}

// writeAll returns the disks of every architecture, and the update's index.
func (d diskWriter) writeAll(ctx context.Context) (disks []Disk, index oci.Descriptor, err error) {
	for _, part := range d.parts {
		written, err := d.write(ctx, part)
		if err != nil {
			return nil, index, err
		}
		for _, format := range d.staging.disks {
			disks = append(disks, Disk{Path: d.staging.diskPath(format, part.Config.Arch), DriveSize: written.Size, Kernel: written.Kernel})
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
		SecureBoot: d.keys.SecureBoot, Warnf: d.Warnf,
	}
	for _, signer := range d.keys.Signers {
		in.SigningKeys = append(in.SigningKeys, signer.PublicKey().PEM())
	}
	if in.Platform, err = part.Open(d.sources.Store); err != nil {
		return none, err
	}
	repacker := osimage.Repacker{Store: d.sources.Store, Dir: d.staging.scratch.Dir, Stepf: d.Stepf, Warnf: d.Warnf}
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

func (d diskWriter) writeFormats(ctx context.Context, arch rke2.Arch, raw *os.File, written osimage.Written) (err error) {
	for _, format := range d.staging.disks {
		file := raw
		if format != diskfile.Raw {
			if file, err = d.create(format, arch); err != nil {
				return err
			}
			defer file.Close()
		}
		switch format {
		case diskfile.ISO:
			err = installiso.Write(ctx, file, installiso.Input{Raw: raw, Table: written.Table, Parts: written.Parts, Rule: d.profile.OS.Install, Sign: d.keys.SecureBoot.Sign})
		case diskfile.Qcow2:
			err = qcow2.Write(ctx, file, raw)
		}
		if err == nil {
			err = d.sign(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sign writes a disk image's signatures. It syncs the file while hashing it, since one waits for the drive and the other for the processor.
func (d diskWriter) sign(ctx context.Context, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	d.Stepf("Signing %s", info.Name())
	synced := make(chan error, 1)
	go func() { synced <- file.Sync() }()
	hashing := d.Work("hashing", "hashed", info.Name(), info.Size())
	digest, err := diskfile.Digest(ctx, file.Name(), hashing.Update)
	hashing.Done(err)
	if err := errors.Join(err, <-synced); err != nil {
		return err
	}
	_, err = diskfile.Sign(ctx, file.Name(), digest, d.keys.Signers)
	return err
}

func (d diskWriter) create(format diskfile.Format, arch rke2.Arch) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.staging.scratch.Dir, format.File(d.profile.Name, arch)), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
}
