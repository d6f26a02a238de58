// Package bootspec defines the names and file formats that a disk's builder and the programs on the disk share.
// Deployed disks depend on all of them.
package bootspec

import (
	"fmt"
	"strings"
)

// Version is the version of the disk layout and of each JSON file defined here.
const Version = 1

// Partition is a GPT partition name.
type Partition string

// The partitions, in their order on the disk.
const (
	ESP   Partition = "bundler-esp"
	RootA Partition = "bundler-root-a"
	RootB Partition = "bundler-root-b"
	Data  Partition = "bundler-data"
)

// Paths in the read-only root.
const (
	Dir = "/usr/lib/bundler"
	// NodeProgram is bundler-node.
	NodeProgram = Dir + "/bundler-node"
	// MountsFile holds Mounts.
	MountsFile = Dir + "/mounts.json"
)

// BootedFile holds Booted. It exists only on a node that booted from a bundler disk.
const BootedFile = "/run/bundler/booted.json"

// Mounts tells /init what to keep on the data partition, apart from the overlay on /etc.
type Mounts struct {
	Version int `json:"version"`
	// Writable lists directories that start as a copy of the root's. No path is nested or goes through a symlink.
	Writable []string `json:"writable"`
	Volumes  []Volume `json:"volumes,omitempty"`
	// Encryption is nil if the data partition and the volumes are plain.
	Encryption *Encryption `json:"encryption,omitempty"`
}

// Booted records the drive, partitions and root that /init booted from.
type Booted struct {
	Version int `json:"version"`
	// Disk and Devices are paths under /dev.
	Disk    string               `json:"disk"`
	Devices map[Partition]string `json:"devices"`
	Slot    Partition            `json:"slot"`
	Root    Root                 `json:"root"`
	// Found is empty unless /init has verified every block of the slot.
	Found Condition `json:"found,omitempty"`
}

// Escape is `systemd-escape --path`. It names a writable directory on the data partition, and its mount unit.
func Escape(dir string) string {
	var name strings.Builder
	for i, c := range []byte(strings.Trim(dir, "/")) {
		switch {
		case c == '/':
			name.WriteByte('-')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == ':', c == '.' && i > 0:
			name.WriteByte(c)
		default:
			fmt.Fprintf(&name, `\x%02x`, c)
		}
	}
	return name.String()
}
