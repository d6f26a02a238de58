package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/osimage"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// disks are a build's disk images, which stay in a scratch folder until all are whole.
type disks struct {
	*project
	formats []diskfile.Format
	signers []*sign.Signer
	// secureBoot may be nil.
	secureBoot *secureboot.Signer
	programs   map[rke2.Arch][]byte
	dir        string
	guard      userfile.Guard
	scratch    *oci.Scratch
	images     []diskImage
	update     *update.Writer
}

type diskImage struct {
	name string
	osimage.Written
}

func (d *disks) findPrograms(given []string) (err error) {
	d.programs, err = findNodePrograms(given, d.profile.Arch, "a disk")
	return err
}

// findNodePrograms takes each architecture's node program from among given, or else from beside this program.
func findNodePrograms(given []string, arches []rke2.Arch, user string) (map[rke2.Arch][]byte, error) {
	if len(given) == 0 {
		self, err := os.Executable()
		if err == nil {
			self, err = filepath.EvalSymlinks(self)
		}
		if err != nil {
			return nil, err
		}
		given = []string{filepath.Dir(self)}
	}
	programs := map[rke2.Arch][]byte{}
	for _, arch := range arches {
		var paths []string
		for _, path := range given {
			if cmdutil.IsDir(path) {
				paths = append(paths, osimage.ProgramsIn(path, arch)...)
			} else {
				paths = append(paths, path)
			}
		}
		program, err := osimage.NodeProgram(paths, arch)
		if err != nil {
			return nil, fmt.Errorf("%s needs %w", user, err)
		}
		programs[arch] = program
	}
	return programs, nil
}

// writeAll makes each part's images, and adds to layout the one update for them all, whose index it returns.
func (d *disks) writeAll(ctx context.Context, layout *oci.Writer, locked *lock.Lock, digest store.Digest, parts []bundle.Part) (oci.Descriptor, error) {
	d.update = update.NewWriter(layout)
	for _, part := range parts {
		if err := d.write(ctx, locked, digest, part); err != nil {
			return oci.Descriptor{}, err
		}
	}
	return d.update.Finish()
}

// write makes and signs the images of one part of the bundle with the digest.
func (d *disks) write(ctx context.Context, locked *lock.Lock, digest store.Digest, part bundle.Part) error {
	arch := part.Config.Arch
	d.con.Stepf("Writing the disk for %s", arch)
	raw, err := d.create(diskfile.Raw.File(d.profile.Name, arch))
	if err != nil {
		return err
	}
	defer raw.Close()
	written, err := d.writeRaw(ctx, raw, locked, digest, part)
	if err != nil {
		return err
	}
	// Hashing an image keeps only one core busy.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.writeFormats(ctx, arch, raw, written) })
	group.Go(func() error {
		return d.update.Add(ctx, written.Update, written.Filesystem(raw), bytes.NewReader(written.Image))
	})
	if err := group.Wait(); err != nil || slices.Contains(d.formats, diskfile.Raw) {
		return err
	}
	return os.Remove(raw.Name())
}

func (d *disks) writeFormats(ctx context.Context, arch rke2.Arch, raw *os.File, written osimage.Written) (err error) {
	for _, format := range d.formats {
		file := raw
		if format != diskfile.Raw {
			if file, err = d.create(format.File(d.profile.Name, arch)); err != nil {
				return err
			}
			defer file.Close()
			if err := d.convert(ctx, format, file, raw, written); err != nil {
				return err
			}
		}
		if err := d.sign(ctx, file); err != nil {
			return err
		}
		d.images = append(d.images, diskImage{filepath.Base(file.Name()), written})
	}
	return nil
}

// sign also flushes the file, which takes no longer that way.
func (d *disks) sign(ctx context.Context, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	d.con.Stepf("Signing %s", info.Name())
	synced := make(chan error, 1)
	go func() { synced <- file.Sync() }()
	hashing := d.con.Work("hashing", "hashed", info.Name(), info.Size())
	digest, err := diskfile.Digest(ctx, file.Name(), hashing.Update)
	hashing.Done(err)
	if err := errors.Join(err, <-synced); err != nil {
		return err
	}
	_, err = diskfile.Sign(ctx, file.Name(), digest, d.signers)
	return err
}

func (d *disks) create(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.scratch.Dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
}

func (d *disks) writeRaw(ctx context.Context, raw *os.File, locked *lock.Lock, digest store.Digest, part bundle.Part) (none osimage.Written, err error) {
	in := osimage.Input{Profile: d.profile, Lock: locked, Digest: digest, NodeProgram: d.programs[part.Config.Arch], SecureBoot: d.secureBoot, Warnf: d.con.Warnf}
	for _, signer := range d.signers {
		in.SigningKeys = append(in.SigningKeys, signer.PublicKey().PEM())
	}
	if in.Platform, err = part.Open(d.sources.Store); err != nil {
		return none, err
	}
	if in.Spool, err = fstree.NewSpool(d.scratch.Dir); err != nil {
		return none, err
	}
	defer in.Spool.Close()
	if in.Base, err = resolve.OpenBase(ctx, d.profile, locked, part.Config.Arch, d.sources, in.Spool); err != nil {
		return none, err
	}
	defer in.Base.Close()
	return osimage.Write(ctx, raw, in)
}

// place returns where an image belongs.
func (d *disks) place(format diskfile.Format, arch rke2.Arch) string {
	return filepath.Join(d.dir, format.File(d.profile.Name, arch))
}

// checkPlaces refuses if an image would take the place of something that must not be lost.
func (d *disks) checkPlaces() (err error) {
	for _, arch := range d.profile.Arch {
		for _, format := range d.formats {
			err = errors.Join(err, diskfile.CheckReplace(d.place(format, arch), d.guard))
		}
	}
	return err
}

// replacements returns the steps that put each image and its signatures in place of an earlier build's.
func (d *disks) replacements() (steps []userfile.Step, _ error) {
	// The build may have taken long enough for the last disk to be booted.
	if err := d.checkPlaces(); err != nil {
		return nil, err
	}
	for _, image := range d.images {
		more, err := diskfile.Replace(filepath.Join(d.scratch.Dir, image.name), filepath.Join(d.dir, image.name))
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	return steps, nil
}

// describe returns rows of the summary.
func (d *disks) describe() (rows [][]string) {
	for _, image := range d.images {
		about := fmt.Sprintf("%s (for a drive of at least %s; kernel %s)", filepath.Join(d.dir, image.name), bytesize.Size(image.Size), image.Kernel)
		rows = append(rows, []string{"disk", about})
	}
	if d.secureBoot != nil {
		rows = append(rows, []string{"secure boot", d.secureBoot.Certificate().Subject.String()})
	}
	return rows
}
