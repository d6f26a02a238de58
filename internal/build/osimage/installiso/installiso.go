// Package installiso builds an installer ISO, which holds a disk and a kernel image that writes it to a drive.
package installiso

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	mib = 1 << 20
	// minBoot is just above the size of the smallest valid FAT32 volume.
	minBoot = 34 * mib
	// bootMargin leaves room for the plan and the signature, which can be made only after the payload is placed.
	bootMargin = 4 * mib
)

// Input is all that an installer is made of.
type Input struct {
	// Raw is the disk, Table its partition table, and Parts the parts of its kernel image.
	Raw   *os.File
	Table *gpt.Table
	Parts uki.Parts
	Rule  bootspec.Rule
	// Qcow2 is the digest of Raw as a qcow2 image, if that is known. It saves hashing the payload.
	Qcow2 store.Digest
	// Sign signs an EFI program for Secure Boot, or returns it unchanged if there is no key.
	Sign func(program []byte) ([]byte, error)
}

// Write writes the ISO to file, which must be empty and open for reading and writing.
func Write(ctx context.Context, file *os.File, in Input) error {
	described, err := diskfile.ReadContents(in.Table.Partitions[bootspec.ESP].Reader(in.Raw))
	if err != nil {
		return err
	}
	files, err := described.ESPFiles()
	if err != nil {
		return err
	}
	// The boot image comes first, since firmware may not read past 4 GiB. A sixteenth is added for FAT's overhead.
	held := int64(len(in.Parts.Stub) + len(in.Parts.Kernel) + len(in.Parts.Initrd))
	for _, content := range files {
		held += int64(len(content))
	}
	boot := gpt.Range{Offset: iso.HeadSize, Size: max(minBoot, (held+held/16+bootMargin)/mib*mib)}
	payload, err := writePayload(ctx, file, boot.End(), in)
	if err != nil {
		return err
	}
	loader := uki.LoaderPath(described.Arch)
	plan, err := json.Marshal(bootspec.Plan{
		Version: bootspec.Version, Name: described.Name, Payload: payload,
		GUID: in.Table.GUID, Size: in.Table.Size, SectorSize: in.Table.SectorSize, Loader: loader, Rule: in.Rule,
		Supplied: described.Bundle != nil,
	})
	if err != nil {
		return err
	}
	if files[loader], err = kernelImage(in, plan); err != nil {
		return err
	}
	if files[bootspec.PersonalFile], err = (bootspec.Personal{}).Encode(); err != nil {
		return err
	}
	if err := fat.Write(boot.Section(file), fat.Volume{
		Size: boot.Size, SectorSize: iso.SectorSize, Offset: boot.Offset, Label: "BUNDLER-ISO", Serial: crc32.ChecksumIEEE(plan), Files: files,
	}); err != nil {
		return fmt.Errorf("the installer's boot image: %w", err)
	}
	_, err = iso.Write(file, iso.Volume{
		Label: diskfile.InstallerLabel, ID: bootspec.MediumID(plan), Boot: iso.File{Name: "EFI.IMG", Range: boot},
		Others: []iso.File{{Name: "DISK.QCOW2", Range: gpt.Range{Offset: payload.Offset, Size: payload.Size}}},
	})
	return err
}

func writePayload(ctx context.Context, file *os.File, offset int64, in Input) (bootspec.Payload, error) {
	if err := qcow2.Write(ctx, io.NewOffsetWriter(file, offset), in.Raw); err != nil {
		return bootspec.Payload{}, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return bootspec.Payload{}, err
	}
	payload := bootspec.Payload{Offset: offset, Size: end - offset, Digest: in.Qcow2}
	if payload.Digest == "" {
		payload.Digest, err = diskfile.DigestOf(ctx, diskfile.Span{File: file, Offset: payload.Offset, Size: payload.Size})
	}
	return payload, err
}

// kernelImage is the disk's own kernel image plus the plan, so the installer has the same drivers as the node.
func kernelImage(in Input, plan []byte) ([]byte, error) {
	in.Parts.Initrd = kernel.WithFile(in.Parts.Initrd, bootspec.PlanFile, plan)
	image, err := uki.Build(in.Parts)
	if err != nil {
		return nil, err
	}
	return in.Sign(image)
}
