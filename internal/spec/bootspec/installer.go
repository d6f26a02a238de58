package bootspec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/pkg/store"
)

// PlanFile holds a Plan, relative to the root of an initrd. If it exists, /init runs the installer.
const PlanFile = "installer.json"

// Plan tells an installer what to write, and where. It is inside the kernel image, so Secure Boot covers it.
type Plan struct {
	Version int `json:"version"`
	// Name is the name of the bundle.
	Name    string  `json:"name"`
	Payload Payload `json:"payload"`
	// GUID, Size and SectorSize describe the disk in the payload. Upgrades never change the GUID.
	GUID       string `json:"guid"`
	Size       int64  `json:"size"`
	SectorSize int    `json:"sectorSize"`
	// Loader is the path on the ESP that the firmware is to start.
	Loader string `json:"loader"`
	Rule   Rule   `json:"rule"`
	// Supplied means that the medium and the disk have SuppliesFile, which the installer copies from one to the other.
	Supplied bool `json:"supplied,omitempty"`
}

// Payload locates the disk image, in qcow2 format, as a byte range of the installation medium.
type Payload struct {
	Offset int64        `json:"offset"`
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// DriveRule chooses a drive, which must match every field that is set, and one item of each list.
type DriveRule struct {
	// In these patterns * matches any text, and case is ignored.
	Devices     []string `json:"devices,omitempty"`
	Controllers []string `json:"controllers,omitempty"`
	Models      []string `json:"models,omitempty"`
	Serials     []string `json:"serials,omitempty"`

	Transports []Transport `json:"transports,omitempty"`
	MinSize    int64       `json:"minSize,omitempty"`
	MaxSize    int64       `json:"maxSize,omitempty"`
	// Removable also allows drives that are removable or on USB.
	Removable bool `json:"removable,omitempty"`
}

// Rule is the profile's os.install.
type Rule struct {
	DriveRule
	// WipeNode allows erasing a node from another build, and WipeData erasing anything else.
	WipeData bool `json:"wipeData,omitempty"`
	WipeNode bool `json:"wipeNode,omitempty"`
	// PowerOff powers off after the installation, instead of starting the node.
	PowerOff bool `json:"powerOff,omitempty"`
}

// Transport is how a drive is attached.
type Transport string

// The transports. SCSI includes SAS and the volumes of RAID controllers.
const (
	NVMe   Transport = "nvme"
	SATA   Transport = "sata"
	SCSI   Transport = "scsi"
	Virtio Transport = "virtio"
	MMC    Transport = "mmc"
	USB    Transport = "usb"
)

// DecodePlan reads PlanFile.
func DecodePlan(data []byte) (Plan, error) {
	var p Plan
	err := json.Unmarshal(data, &p)
	if p.Version != Version {
		err = fmt.Errorf("it has version %d, and this bundler-node reads version %d", p.Version, Version)
	}
	if err != nil {
		return Plan{}, fmt.Errorf("%s in the initrd cannot be read: %w; build with programs of one release", PlanFile, err)
	}
	return p, nil
}

// MediumID derives an installer ISO's ID from the content of its PlanFile.
func MediumID(planFile []byte) string { return fmt.Sprintf("%X", sha256.Sum256(planFile)) }
