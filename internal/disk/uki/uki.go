// Package uki builds unified kernel images (a kernel, an initrd and a command line in one EFI program), and names the
// files on the ESP that boot them.
package uki

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Parts is what goes into a unified kernel image.
type Parts struct {
	Stub, Kernel, Initrd []byte
	// Version is the kernel's release, as uname prints it.
	Version string
	// OSRelease is the base's os-release. It gives the entry its title, and may be empty.
	OSRelease []byte
	// Args are the user's kernel arguments, unquoted.
	Args []string
	Root bootspec.Root
}

// Build returns the image, unsigned.
func Build(p Parts) ([]byte, error) { return build(p) }

// BuildWithPolicy is Build for an image that opens an encrypted disk. sign returns the TPM policy for what Predict gives.
func BuildWithPolicy(p Parts, sign func([]PCR) ([]byte, error)) ([]byte, error) {
	bare, err := build(p)
	if err != nil {
		return nil, err
	}
	values, err := Predict(bare)
	if err != nil {
		return nil, failure.Input.Errorf("the base's EFI stub cannot be used with os.encrypt: %w; use a base with a later systemd-boot package", err)
	}
	policy, err := sign(values)
	if err != nil {
		return nil, err
	}
	return build(p, section{policySection, policy})
}

func build(p Parts, extra ...section) ([]byte, error) {
	if len(p.Kernel) == 0 || len(p.Initrd) == 0 || p.Version == "" {
		return nil, errors.New("a kernel image needs a kernel, its version and an initrd")
	}
	arch, err := ArchOf(p.Stub)
	if err != nil {
		return nil, unusable(err)
	}
	line, err := CommandLine(arch, p.Args, p.Root)
	if err != nil {
		return nil, err
	}
	image, err := appendSections(p.Stub, slices.Concat(extra, []section{
		{".osrel", osRelease(p.OSRelease)},
		{".cmdline", []byte(line)},
		{".uname", []byte(p.Version)},
		{".initrd", p.Initrd},
		// The kernel comes last because, when it runs in place, it uses the memory after it.
		{".linux", p.Kernel},
	}))
	if err != nil {
		return nil, unusable(err)
	}
	return image, nil
}

func unusable(err error) error {
	return failure.Input.Errorf("the base's EFI stub cannot be used: %w; install the distribution's systemd-boot package in the base again", err)
}

// osRelease keeps only the base's title. systemd-boot sorts entries by ID, then version, then file name, so ID and
// version are the same in every image and the file name decides.
func osRelease(base []byte) []byte {
	title := "bundler"
	for line := range strings.Lines(string(base)) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), "PRETTY_NAME="); ok {
			title = "bundler on " + strings.Map(func(r rune) rune {
				if r < ' ' || strings.ContainsRune("\"'\\$`", r) {
					return -1
				}
				return r
			}, value)
		}
	}
	return fmt.Appendf(nil, "ID=bundler\nVERSION_ID=1\nPRETTY_NAME=\"%s\"\n", title)
}

// loaderConf sets no default entry, which would take precedence over boot counting.
const loaderConf = "timeout 0\neditor no\nauto-entries no\n"

// EntryPath returns the path of a kernel image on the ESP. systemd-boot picks the highest sequence that has tries left.
// If tries is above 0, it counts the boot attempts down by renaming the file.
func EntryPath(sequence uint64, tries int) string {
	if tries > 0 {
		return fmt.Sprintf("/EFI/Linux/bundler-%d+%d.efi", sequence, tries)
	}
	return fmt.Sprintf("/EFI/Linux/bundler-%d.efi", sequence)
}

// ESP returns the files that boot image, by path. loader is systemd-boot.
func ESP(arch rke2.Arch, loader, image []byte, sequence uint64) map[string][]byte {
	return map[string][]byte{
		LoaderPath(arch):       loader,
		"/loader/loader.conf":  []byte(loaderConf),
		EntryPath(sequence, 0): image,
	}
}

// LoaderPath is UEFI's fallback path, which firmware boots when it has no boot entry for the drive.
func LoaderPath(arch rke2.Arch) string {
	return "/EFI/BOOT/BOOT" + strings.ToUpper(EFIName(arch)) + ".EFI"
}

// EFIName returns the architecture's name as it appears in the file names of EFI programs.
func EFIName(arch rke2.Arch) string {
	if arch == rke2.ARM64 {
		return "aa64"
	}
	return "x64"
}
