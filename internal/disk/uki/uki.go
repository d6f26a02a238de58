// Package uki joins a kernel, an initrd and a command line into one EFI program,
// and names the files through which firmware starts it.
package uki

import (
	"errors"
	"fmt"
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
	// Args are the user's, one argument each.
	Args []string
	Root bootspec.Root
}

// Build returns the image, unsigned.
func Build(p Parts) ([]byte, error) {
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
	image, err := appendSections(p.Stub, []section{
		{".osrel", osRelease(p.OSRelease)},
		{".cmdline", []byte(line)},
		{".uname", []byte(p.Version)},
		{".initrd", p.Initrd},
		// Last, because a kernel that is run in place uses the memory behind it.
		{".linux", p.Kernel},
	})
	if err != nil {
		return nil, unusable(err)
	}
	return image, nil
}

func unusable(err error) error {
	return failure.Input.Errorf("the base's EFI stub cannot be used: %w; install the distribution's systemd-boot package in the base again", err)
}

// osRelease keeps only the base's title. systemd-boot orders entries by ID, then by version, and
// only then by file name, so the first two are the same in every image and the name decides.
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

// loaderConf names no default, which would outrank boot counting.
const loaderConf = "timeout 0\neditor no\nauto-entries no\n"

// EntryPath is where the ESP holds an image. Among those with tries left, the highest
// sequence boots. With tries above 0, systemd-boot counts its boots down in the name.
func EntryPath(sequence uint64, tries int) string {
	if tries > 0 {
		return fmt.Sprintf("/EFI/Linux/bundler-%d+%d.efi", sequence, tries)
	}
	return fmt.Sprintf("/EFI/Linux/bundler-%d.efi", sequence)
}

// ESP returns by path the files that boot image, with systemd-boot as loader.
func ESP(arch rke2.Arch, loader, image []byte, sequence uint64) map[string][]byte {
	return map[string][]byte{
		LoaderPath(arch):       loader,
		"/loader/loader.conf":  []byte(loaderConf),
		EntryPath(sequence, 0): image,
	}
}

// LoaderPath is the program that firmware starts on an ESP for which it has no entry.
func LoaderPath(arch rke2.Arch) string {
	return "/EFI/BOOT/BOOT" + strings.ToUpper(EFIName(arch)) + ".EFI"
}

// EFIName is what the names of EFI programs call an architecture.
func EFIName(arch rke2.Arch) string {
	if arch == rke2.ARM64 {
		return "aa64"
	}
	return "x64"
}
