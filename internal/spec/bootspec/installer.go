package bootspec

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/pkg/store"
)

// PlanFile holds a Plan, from the root of an initrd. It makes /init the installer.
const PlanFile = "installer.json"

// Plan is what an installer does. It lies in the kernel image, so a Secure Boot signature covers it.
type Plan struct {
	Version int `json:"version"`
	// Name is the bundle's.
	Name    string  `json:"name"`
	Payload Payload `json:"payload"`
	// GUID, Size and SectorSize are those of the disk in the payload. No upgrade changes the GUID.
	GUID       string `json:"guid"`
	Size       int64  `json:"size"`
	SectorSize int    `json:"sectorSize"`
	// Loader is the path on the ESP that the firmware is to start.
	Loader string `json:"loader"`
	Rule   Rule   `json:"rule"`
}

// Payload is the disk as qcow2, in one run of the medium's bytes.
type Payload struct {
	Offset int64        `json:"offset"`
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// Rule is the profile's os.install. A disk must fit each field that is set, and one item of each list.
type Rule struct {
	// In these four, * stands for any text, and case does not matter.
	Devices     []string `json:"devices,omitempty"`
	Controllers []string `json:"controllers,omitempty"`
	Models      []string `json:"models,omitempty"`
	Serials     []string `json:"serials,omitempty"`

	Transports []Transport `json:"transports,omitempty"`
	MinSize    int64       `json:"minSize,omitempty"`
	MaxSize    int64       `json:"maxSize,omitempty"`
	// Removable lets in disks that are removable or on USB.
	Removable bool `json:"removable,omitempty"`

	// WipeData and WipeNode say what the chosen disk may hold: a node of another build, or anything else.
	WipeData bool `json:"wipeData,omitempty"`
	WipeNode bool `json:"wipeNode,omitempty"`
	// PowerOff ends an installation, in place of starting the node.
	PowerOff bool `json:"powerOff,omitempty"`
}

// Transport is how a disk is attached.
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

// MediumID is the ID of the ISO whose PlanFile has this content.
func MediumID(planFile []byte) string { return fmt.Sprintf("%X", sha256.Sum256(planFile)) }
