// Package bootspec is what the builder of a disk and the programs on it agree on.
// Disks in the field depend on every name here.
package bootspec

import (
	"fmt"
	"strings"
)

// Version is that of the disk's layout and of each document on it.
const Version = 1

// Partition is a name in the GPT.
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

// BootedFile holds Booted. It exists only on a node that runs from a disk of ours.
const BootedFile = "/run/bundler/booted.json"

// Mounts tells /init what to keep on the data partition, apart from the overlay on /etc.
type Mounts struct {
	Version int `json:"version"`
	// Writable lists folders of the root, with no link in their paths and none
	// beneath another. Each starts as a copy of what the root has there.
	Writable []string `json:"writable"`
}

// Booted is what /init found.
type Booted struct {
	Version int `json:"version"`
	// Disk and Devices are paths under /dev.
	Disk    string               `json:"disk"`
	Devices map[Partition]string `json:"devices"`
	Slot    Partition            `json:"slot"`
	Root    Root                 `json:"root"`
}

// Escape is `systemd-escape --path`. It names a writable folder on the data partition, and its mount unit.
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
