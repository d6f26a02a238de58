package bootspec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Volume is a further drive that a node mounts at Path. Path is in one of Mounts.Writable, and in no other volume.
type Volume struct {
	Path string `json:"path"`
	// Disk chooses the drive to format. A formatted volume is found by what is on it.
	Disk DriveRule `json:"disk"`
}

const (
	// VolumesFile holds a VolumeRecord.
	VolumesFile = "/var/lib/bundler/volumes.json"
	// VolumesDir has each volume's whole filesystem mounted in it, under its label. /init creates it if there is any.
	VolumesDir = "/run/bundler/volumes"
	// VolumeLabelPrefix starts the label of every volume.
	VolumeLabelPrefix = "bundler-"
	// MinVolumeSize has room for the empty filesystem and a LUKS2 header.
	MinVolumeSize = 272 << 20
)

// VolumeLabel returns the label of the volume for a path. It has 16 bytes, which is all that ext4 allows.
func VolumeLabel(path string) string {
	return fmt.Sprintf("%s%.4x", VolumeLabelPrefix, sha256.Sum256([]byte(path)))
}

// VolumeRecord lists the volumes that a node has. It belongs to no root, so that neither a fallback nor an update that
// lacks a volume hides its data.
type VolumeRecord struct {
	Version int `json:"version"`
	// Owned has the volumes by path.
	Owned map[string]OwnedVolume `json:"owned"`
	// Unfinished has, by path, the UUID of a volume that is being made. It has never been used, and may be made again.
	Unfinished map[string]string `json:"unfinished,omitempty"`
	// Forgotten has the paths of volumes that were given up, until first boot has restored the bundle's files there.
	Forgotten []string `json:"forgotten,omitempty"`
}

// OwnedVolume identifies a volume.
type OwnedVolume struct {
	// UUID is that of the filesystem or, if there is one, of the LUKS2 header.
	UUID string `json:"uuid"`
	// Claim is a random text that the volume holds too. It changes when another node adopts the volume.
	Claim string `json:"claim"`
	// Adopted means that Claim has yet to be written to the volume.
	Adopted bool `json:"adopted,omitempty"`
	// Copied means that the directory on the data partition has been copied to the volume, and has yet to be emptied.
	Copied bool `json:"copied,omitempty"`
	// Replaced means that the volume took the place of another, and first boot has yet to restore the bundle's files.
	Replaced bool `json:"replaced,omitempty"`
	// Stale means that the volume has RKE2's state from before a reset, and has yet to be emptied.
	Stale bool `json:"stale,omitempty"`
}

// VolumePaths returns where a root mounts volumes, in order: at its own paths, and at the node's others if it can.
func (m Mounts) VolumePaths(record VolumeRecord) []string {
	paths := slices.DeleteFunc(slices.Collect(maps.Keys(record.Owned)), func(path string) bool { return m.WritableAround(path) == "" })
	for _, volume := range m.Volumes {
		paths = append(paths, volume.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// WritableAround returns the writable directory that is or holds path, or "".
func (m Mounts) WritableAround(path string) string {
	for _, dir := range m.Writable {
		if strings.HasPrefix(path+"/", dir+"/") {
			return dir
		}
	}
	return ""
}
