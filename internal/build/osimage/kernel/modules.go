package kernel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	// forBoot lists the modules that /init needs.
	forBoot = []string{"squashfs", "dm_mod", "dm_verity", "sha256", "overlay", "ext4"}
	// forRKE2 must be in the base, but not in the initrd: they are loaded later, from the root.
	forRKE2 = []string{"br_netfilter", "bridge", "veth"}
	// optional modules are loaded if the base has them: efivarfs, and those that the kernel would load through
	// modprobe, which the initrd lacks. Newer kernels have no crc32c module.
	optional = []string{"crypto-crc32c", "crypto-sha256", "quota_v2", "efivarfs"}
	// builtinAs lists the other names that a module may have in modules.builtin.
	builtinAs = map[string][]string{"sha256": {"sha256_generic", "libsha256"}}
	// drivers are the storage drivers, each loaded only if a matching device is present.
	drivers = strings.Fields(`
		virtio_pci virtio_mmio virtio_blk virtio_scsi
		hv_vmbus hv_storvsc pci_hyperv vmw_pvscsi xen_blkfront
		nvme vmd sd_mod sr_mod isofs
		ahci ahci_platform ata_piix ata_generic
		megaraid_sas mpt3sas mpi3mr mptsas mptspi smartpqi hpsa aacraid arcmsr isci mvsas pm80xx hisi_sas_v3_hw
		xhci_pci xhci_pci_renesas xhci_plat_hcd ehci_pci ehci_platform ohci_pci ohci_platform uhci_hcd usb_storage uas
		mmc_block sdhci_pci sdhci_acpi sdhci_iproc sdhci_of_arasan sdhci_of_dwcmshc sdhci_xenon_driver rtsx_pci rtsx_pci_sdmmc`)
	// ramDiskDrivers show as /dev/pmem0 the ISO that firmware has loaded by HTTP boot, and describes in ACPI.
	ramDiskDrivers = []string{"nfit", "nd_pmem"}
)

func (c *catalog) has(name string) bool {
	return c.builtin[moduleName(name)] || len(c.providers(name)) > 0 ||
		slices.ContainsFunc(builtinAs[name], func(other string) bool { return c.builtin[other] })
}

func (k *Kernel) chooseModules(arch rke2.Arch, wants Wants) error {
	c, err := readCatalog(k.root, k.dir)
	if err != nil {
		return err
	}
	k.forgetDeleted(c)
	var errs []error
	lacks := func(names []string, reason string) {
		names = slices.DeleteFunc(slices.Clone(names), c.has)
		if len(names) > 0 {
			errs = append(errs, fmt.Errorf("the base's kernel %s has no module %s, %s", k.Version, strings.Join(names, ", "), reason))
		}
	}
	remedy := fmt.Sprintf("add %s, or run `depmod %s` in the base if it has them", kernelPackages(arch), k.Version)
	lacks(forBoot, "which booting needs; "+remedy)
	lacks(forRKE2, "which RKE2 needs; "+remedy)
	if wants.Encryption {
		lacks(forEncryption, "which os.encrypt needs; "+remedy)
	}
	lacks(wants.Modules, fmt.Sprintf("which the profile names; correct the name, or add its package and run `depmod %s` in the base", k.Version))
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if !c.has("ahci") || !c.has("usb_storage") {
		k.Warnings = append(k.Warnings, fmt.Sprintf("the base's kernel %s lacks drivers for SATA or USB disks, so it suits mainly virtual machines; for real hardware use %s", k.Version, kernelPackages(arch)))
	}

	k.files = map[string]string{}
	k.index = kmod.Index{Version: bootspec.Version, Modules: map[string]kmod.Module{}}
	k.index.Always = slices.Concat(c.providers(optional...), c.providers(forBoot...))
	byDevice := slices.Concat(drivers, ramDiskDrivers)
	k.ReadsRAMDisk = !slices.ContainsFunc(ramDiskDrivers, func(name string) bool { return !c.has(name) })
	if wants.Encryption {
		k.index.Always = slices.Concat(k.index.Always, c.providers(ciphers...), c.providers(forEncryption...))
		byDevice = append(byDevice, tpmDrivers...)
	}
	if wants.Watchdog > 0 {
		byDevice = append(byDevice, watchdogDrivers...)
	}
	// A driver may have to come before another, so the user's order is kept.
	for _, name := range wants.Modules {
		k.index.Always = append(k.index.Always, c.providers(name)...)
	}
	k.include(c, k.index.Always)
	k.include(c, slices.DeleteFunc(byDevice, func(name string) bool { return c.files[name] == "" }))
	return nil
}

// forgetDeleted drops the modules that were deleted from the base after depmod ran, and those that depend on them.
// modules.dep lists indirect dependencies too, so one pass is enough.
func (k *Kernel) forgetDeleted(c *catalog) {
	present := map[string]bool{}
	for name, file := range c.files {
		present[name] = k.root.Stat(file).IsFile()
	}
	for name := range present {
		if !present[name] || slices.ContainsFunc(c.needs[name], func(need string) bool { return !present[need] }) {
			delete(c.files, name)
		}
	}
}

func (k *Kernel) include(c *catalog, names []string) {
	for _, name := range names {
		if _, done := k.files[name]; done {
			continue
		}
		module := kmod.Module{
			Before: slices.Concat(c.providers(c.pre[name]...), c.needs[name]),
			After:  c.providers(c.post[name]...),
			// Keep only the aliases that match devices, such as "pci:v00008086*".
			Aliases: slices.DeleteFunc(slices.Clone(c.aliases[name]), func(alias string) bool { return !strings.ContainsAny(alias, ":*") }),
		}
		k.files[name], k.index.Modules[name] = c.files[name], module
		k.include(c, module.Before)
		k.include(c, module.After)
	}
}
