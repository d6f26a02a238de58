package volume

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// holding is what a drive holds. The kinds from systemDrive on are passed over by every rule.
type holding int

const (
	unreadable holding = iota
	blank
	otherData
	// otherVolume is a volume that the node's record does not list.
	otherVolume
	systemDrive
	otherNode
	installer
	ownVolume
)

func (h holding) String() string {
	return [...]string{
		"cannot be read", "is blank", "holds data", "holds a volume that is not this node's", "is the system drive",
		"holds another copy of a node", "is an installer's medium", "is a volume of this node",
	}[h]
}

// found is a drive with what it holds.
type found struct {
	drive.Drive
	holds holding
	// These are set for a volume.
	label, uuid string
	encrypted   bool
	// opens means that this node's key opens an encrypted volume that its record does not list.
	opens bool
}

var (
	volumeLabel = regexp.MustCompile(`^` + bootspec.VolumeLabelPrefix + `[0-9a-f]{8}$`)
	// overNetwork matches the sysfs path of an iSCSI or NVMe-oF drive.
	overNetwork = regexp.MustCompile(`/session\d+/|/nvme-fabrics/`)
)

// drives lists the machine's own drives. Those that come over the network are the cluster's: Longhorn attaches each new,
// blank claim in that way.
func (n *node) drives() []drive.Drive {
	return slices.DeleteFunc(drive.Describe(initrd.Disks(n.Host.Root)), func(d drive.Drive) bool {
		controllers, _ := filepath.Glob(d.Sys + "/device/nvme[0-9]*")
		return slices.ContainsFunc(append(controllers, d.Sys), func(link string) bool {
			sys, _ := filepath.EvalSymlinks(link)
			return overNetwork.MatchString(sys)
		})
	})
}

func (n *node) survey() (all []found) {
	for _, d := range n.drives() {
		all = append(all, n.inspect(d))
	}
	return all
}

func (n *node) inspect(d drive.Drive) found {
	if d.Device == n.booted.Disk {
		return found{Drive: d, holds: systemDrive}
	}
	file, err := d.Open(n.Host.Root)
	if err != nil {
		return found{Drive: d}
	}
	defer file.Close()
	first, last, err := d.Edges(file)
	if err != nil {
		return found{Drive: d}
	}
	if bytes.HasPrefix(first, mark) || drive.Blank(first) && drive.Blank(last) {
		return found{Drive: d, holds: blank}
	}
	f := found{Drive: d}
	if f.label, f.uuid = ext4Identity(first); f.uuid == "" {
		if header, err := luks.Read(file); err == nil {
			f.label, f.uuid, f.encrypted = header.Label, header.UUID, true
		}
	}
	_, tableErr := gpt.Read(file, d.Size)
	_, isoErr := iso.ReadHead(file)
	switch {
	case volumeLabel.MatchString(f.label):
		if f.holds = n.whose(f); f.holds == otherVolume && f.encrypted {
			_, _, err := n.keysOf("", f)
			f.opens = err == nil
		}
		return f
	case tableErr == nil:
		return found{Drive: d, holds: otherNode}
	case isoErr == nil:
		return found{Drive: d, holds: installer}
	}
	return found{Drive: d, holds: otherData}
}

func (n *node) whose(volume found) holding {
	for dir, owned := range n.record.Owned {
		if volume.isFor(dir) && volume.uuid == owned.UUID {
			return ownVolume
		}
	}
	for dir, id := range n.record.Unfinished {
		if volume.isFor(dir) && volume.uuid == id {
			return blank
		}
	}
	return otherVolume
}

// isFor reports whether the drive holds a volume for dir, of any node.
func (f found) isFor(dir string) bool { return f.label == bootspec.VolumeLabel(dir) }

// mismatch says why the rule cannot choose the drive, or "" if it can.
func (f found) mismatch(rule bootspec.DriveRule) string {
	if f.holds >= systemDrive {
		return f.holds.String()
	}
	if why := f.Mismatch(rule, "disk"); why != "" || f.Size >= bootspec.MinVolumeSize {
		return why
	}
	return fmt.Sprintf("is too small for a volume, which needs %d bytes", bootspec.MinVolumeSize)
}

func where(all []found, keep func(found) bool) []found {
	return slices.DeleteFunc(slices.Clone(all), func(f found) bool { return !keep(f) })
}
