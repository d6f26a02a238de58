// Package kernel finds a base's kernel and boot loader, checks that they can boot a node, and builds the initrd.
package kernel

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Kernel is a base's kernel, with the programs that boot it.
type Kernel struct {
	Version string
	// Image, Stub and Loader are EFI programs: Linux, systemd-stub and systemd-boot.
	Image, Stub, Loader []byte
	// Args are the kernel arguments that this base needs.
	Args     []string
	Warnings []string
	// ReadsRAMDisk says that the initrd can find an ISO that the firmware has downloaded.
	ReadsRAMDisk bool

	root *fstree.Node
	// dir is the kernel's module directory, and files maps each module in index to its path.
	dir   string
	index kmod.Index
	files map[string]string
	// microcode is the archive that starts the initrd, and may be empty. settings are more files for /init.
	microcode []byte
	settings  []entry
}

const (
	efiDir       = "/usr/lib/systemd/boot/efi/"
	bootPackages = "systemd-boot-efi (Debian), systemd-boot-unsigned (EL) or systemd-boot (SUSE)"
)

func kernelPackages(arch rke2.Arch) string {
	return "linux-image-" + string(arch) + " (Debian), kernel-core and kernel-modules (EL) or kernel-default (SUSE)"
}

// Wants is what a profile asks of the kernel and the initrd.
type Wants struct {
	// Modules are loaded at every boot, before /init looks for the disk.
	Modules    []string
	Encryption bool
	// Watchdog is 0 if none is armed.
	Watchdog time.Duration
}

// Find picks the newest kernel for arch in root. The error lists everything that the base lacks.
func Find(root *fstree.Node, arch rke2.Arch, wants Wants) (*Kernel, error) {
	k := &Kernel{root: root}
	kernelErr := k.findImage(arch)
	if kernelErr == nil {
		kernelErr = errors.Join(k.checkConfig(arch), k.chooseModules(arch, wants), k.addWatchdog(wants.Watchdog), k.findMicrocode(arch))
	}
	var stubErr, loaderErr error
	k.Stub, stubErr = readProgram(root, efiDir+"linux"+uki.EFIName(arch)+".efi.stub", arch)
	k.Loader, loaderErr = readProgram(root, efiDir+"systemd-boot"+uki.EFIName(arch)+".efi", arch)
	if err := errors.Join(kernelErr, stubErr, loaderErr); err != nil {
		return nil, failure.Input.Mark(err)
	}
	return k, nil
}

// readProgram reads an EFI program for arch. It decompresses gzip, which arm64 kernels use and the stub cannot boot.
func readProgram(root *fstree.Node, name string, arch rke2.Arch) ([]byte, error) {
	if !root.Stat(name).IsFile() {
		return nil, fmt.Errorf("the base has no %s; add %s", name, bootPackages)
	}
	data, err := root.ReadFile(name)
	if err == nil && bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		data, err = unpack(data, name+".gz")
	}
	if err != nil {
		return nil, err
	}
	got, err := uki.ArchOf(data)
	if err != nil {
		return nil, fmt.Errorf("the base's %s cannot be started by UEFI firmware: %w; use the distribution's own build", name, err)
	}
	if got != arch {
		return nil, fmt.Errorf("the base's %s is for %s; give a base for %s", name, got, arch)
	}
	return data, nil
}

func unpack(data []byte, name string) ([]byte, error) {
	r, err := archive.Decompress(bytes.NewReader(data), name)
	if err != nil {
		return nil, fmt.Errorf("the base's %s: %w", name, err)
	}
	defer r.Close()
	if data, err = bytesize.ReadAll(r, fstree.MaxRead); err != nil {
		return nil, fmt.Errorf("the base's %s cannot be decompressed: %w", name, err)
	}
	return data, nil
}

type installed struct{ version, dir, image string }

// installedKernels lists the kernels that have a directory of modules, the newest first.
func installedKernels(root *fstree.Node) []installed {
	var all []installed
	for _, parent := range []string{"/usr/lib/modules/", "/lib/modules/"} {
		for _, version := range root.Stat(parent).Names() {
			dir := parent + version
			images := []string{dir + "/vmlinuz", dir + "/Image", "/boot/vmlinuz-" + version, "/boot/Image-" + version}
			i := slices.IndexFunc(images, func(name string) bool { return root.Stat(name).IsFile() })
			if i >= 0 && !slices.ContainsFunc(all, func(k installed) bool { return k.version == version }) {
				all = append(all, installed{version, dir, images[i]})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b installed) int { return releaseOf(b.version).Compare(releaseOf(a.version)) })
	return all
}

func releaseOf(version string) rpm.EVR {
	upstream, release, _ := strings.Cut(version, "-")
	return rpm.EVR{Version: upstream, Release: release}
}

func (k *Kernel) findImage(arch rke2.Arch) error {
	all := installedKernels(k.root)
	var first error
	for _, one := range all {
		image, err := readProgram(k.root, one.image, arch)
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		k.Version, k.dir, k.Image = one.version, one.dir, image
		if len(all) > 1 {
			k.Warnings = append(k.Warnings, fmt.Sprintf("the base has %d kernels, and the disk boots %s, the newest for %s; remove the others to save space", len(all), k.Version, arch))
		}
		return nil
	}
	return cmp.Or(first, fmt.Errorf("the base has no kernel with modules in /boot or /usr/lib/modules; add %s", kernelPackages(arch)))
}

// checkConfig checks the kernel's build options, if the base has its config file.
func (k *Kernel) checkConfig(arch rke2.Arch) error {
	for _, name := range []string{k.dir + "/config", "/boot/config-" + k.Version} {
		if !k.root.Stat(name).IsFile() {
			continue
		}
		data, err := k.root.ReadFile(name)
		if err != nil {
			return err
		}
		set := strings.Fields(string(data))
		lacking := slices.DeleteFunc([]string{"CONFIG_SQUASHFS_ZSTD", "CONFIG_SQUASHFS_XATTR", "CONFIG_RD_GZIP", "CONFIG_DEVTMPFS", "CONFIG_EFI_PARTITION"},
			func(option string) bool { return slices.Contains(set, option+"=y") })
		if len(lacking) > 0 {
			return fmt.Errorf("the base's kernel cannot boot this disk: %s lacks %s; use %s", name, strings.Join(lacking, ", "), kernelPackages(arch))
		}
		if slices.Contains(set, "CONFIG_DEFAULT_SECURITY_APPARMOR=y") && !k.root.Stat("/sbin/apparmor_parser").IsFile() {
			// With AppArmor on, RKE2 needs the parser to start containers.
			k.Args = []string{"apparmor=0"}
			k.Warnings = append(k.Warnings, "the base has no /sbin/apparmor_parser, so the disk boots with AppArmor off; to have it on, add apparmor (Debian) or apparmor-parser (SUSE)")
		}
		break
	}
	return nil
}
