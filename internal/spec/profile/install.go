package profile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// driveKeys are those of a rule that chooses a drive.
var driveKeys = []shape{
	texts("device", "The drive's kernel name, such as /dev/nvme0n1. * matches any text."),
	texts("controller", "The PCI address of the drive's controller, such as 0000:03:00.0. * matches any text."),
	texts("model", "The drive's model. * matches any text."),
	texts("serial", "The drive's serial number. * matches any text."),
	texts("transport", "How the drive is attached. scsi includes SAS and RAID volumes.", "nvme", "sata", "scsi", "virtio", "mmc", "usb"),
	text("minSize", "The drive's minimum size, such as 200GB."),
	text("maxSize", "The drive's maximum size, such as 1TB."),
	boolean("removable", "Also consider drives that are removable or on USB. Default: true only if transport includes usb."),
}

var installShape = object("install", "Chooses the drive that the --format iso installer writes to. Exactly one drive must match all the keys that are set. Default: the only drive that is not removable.", append(slices.Clone(driveKeys),
	texts("wipe", "What the installer may erase: node for a node from another build, and data for anything else. Requires serial, without *. Default: the drive must be empty.", "node", "data"),
	text("then", "What to do after installing. Default: reboot.", "reboot", "poweroff"),
)...)

var (
	kernelName    = regexp.MustCompile(`^/dev/[a-z*][a-z0-9*]*(/c[0-9d*]+)?$`)
	partitionName = regexp.MustCompile(`^/dev/((s|v|xv)d[a-z]+|.*\dp)\d+$`)
	pciAddress    = regexp.MustCompile(`^([0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]|[0-9a-f:.]*\*[0-9a-f:.*]*)$`)
	shortAddress  = regexp.MustCompile(`^[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
)

func installRule(v value) bootspec.Rule {
	rule := bootspec.Rule{DriveRule: driveRule(v), PowerOff: yamldoc.OneOf(v.Get("then"), "reboot", "reboot", "poweroff") == "poweroff"}
	for _, item := range v.Get("wipe").Items() {
		what := yamldoc.OneOf(item, "", "node", "data")
		rule.WipeNode, rule.WipeData = rule.WipeNode || what == "node", rule.WipeData || what == "data"
	}
	return rule
}

func driveRule(v value) bootspec.DriveRule {
	rule := bootspec.DriveRule{
		Devices: patterns(v.Get("device"), deviceName), Controllers: patterns(v.Get("controller"), controller),
		Models: patterns(v.Get("model"), value.Text), Serials: patterns(v.Get("serial"), value.Text),
		MinSize: diskSize(v.Get("minSize")), MaxSize: diskSize(v.Get("maxSize")), Removable: v.Get("removable").Bool(),
	}
	for _, item := range conditions(v.Get("transport")) {
		rule.Transports = append(rule.Transports, yamldoc.OneOf(item, "", bootspec.NVMe, bootspec.SATA, bootspec.SCSI, bootspec.Virtio, bootspec.MMC, bootspec.USB))
	}
	if slices.Contains(rule.Transports, bootspec.USB) {
		if removable := v.Get("removable"); removable.IsSet() && !rule.Removable {
			removable.Errorf("every disk on USB counts as removable; remove this, or take usb out of transport")
		}
		rule.Removable = true
	}
	if rule.MaxSize > 0 && rule.MaxSize < rule.MinSize {
		v.Get("maxSize").Errorf("%s is below minSize, %s, so no disk could fit; raise it", bytesize.Size(rule.MaxSize), bytesize.Size(rule.MinSize))
	}
	return rule
}

// conditions is v.Items, but refuses an empty value, as an unset template variable leaves. It would match any drive.
func conditions(v value) []value {
	items := v.Items()
	if v.IsSet() && len(items) == 0 || slices.ContainsFunc(items, func(item value) bool { return item.Text() == "" }) {
		v.Errorf("this is empty, or has an empty item; say what the disk must match, or remove the key")
		return nil
	}
	return items
}

func patterns(v value, read func(value) string) (all []string) {
	for _, item := range conditions(v) {
		if len(item.Text()) > 128 || strings.ContainsFunc(item.Text(), unicode.IsControl) {
			item.Errorf("%.40q is not one line of at most 128 bytes; give each as an item of a list", item.Text())
			continue
		}
		all = append(all, read(item))
	}
	return all
}

func deviceName(v value) string {
	name := "/dev/" + strings.TrimPrefix(v.Text(), "/dev/")
	switch {
	case strings.HasPrefix(name, "/dev/disk/"):
		v.Errorf("drives are chosen without udev, so there is no %s; use serial or model in place of by-id, and controller in place of by-path", name)
	case !kernelName.MatchString(name):
		v.Errorf("%q is not the kernel's name for a disk, such as /dev/sda or /dev/nvme0n1", v.Text())
	case partitionName.MatchString(name):
		v.Errorf("%s is a partition, and the image has partitions of its own; name the whole disk", name)
	}
	return name
}

func controller(v value) string {
	address := strings.TrimPrefix(strings.ToLower(v.Text()), "pci-")
	// lspci leaves out the domain where there is only one.
	if shortAddress.MatchString(address) {
		address = "0000:" + address
	}
	if !pciAddress.MatchString(address) {
		v.Errorf("%q is not a PCI address, such as 0000:03:00.0; `lspci -D` lists them", v.Text())
	}
	return address
}

// CheckInstaller refuses os.install.wipe unless full serial numbers identify the drive. If the medium stays in the
// machine and the system drive fails, the installer runs again. Kernel names and PCI addresses can then move to a data
// drive, which may also have the same model and size.
func (p *Profile) CheckInstaller() error {
	if p.OS == nil {
		return nil
	}
	rule := p.OS.Install
	isPattern := func(serial string) bool { return strings.Contains(serial, "*") }
	identifies := len(rule.Serials) > 0 && !slices.ContainsFunc(rule.Serials, isPattern)
	if identifies || !rule.WipeData && !rule.WipeNode {
		return nil
	}
	return p.Refuse("gives an installer that could erase the wrong disk", Finding{
		Name: "disk/wipe",
		Message: "os.install.wipe is set, and the rule does not identify the disk, so a medium that is left in the machine would erase another disk " +
			"once the system disk fails; list each disk's whole serial number, without *, in os.install.serial, or remove wipe and install on empty disks",
	})
}
