package lock

import "github.com/bundler/bundler/pkg/store"

// Base pins the operating system of one architecture's disk. Exactly one of Tar, Layout and Image is set.
type Base struct {
	// Tar and Layout are relative to the profile's directory.
	Tar    string `json:"tar,omitempty"`
	Layout string `json:"layout,omitempty"`
	Image  string `json:"image,omitempty"`
	// Index is the digest of the image index, if Image resolved to one.
	Index store.Digest `json:"index,omitempty"`
	Size  int64        `json:"size,omitempty"` // of a tar
	// Digest is of the tar, or of this architecture's manifest.
	Digest store.Digest `json:"digest"`

	// Stamp identifies the state of the tar file when this process hashed it, to detect a later change.
	Stamp string `json:"-"`
}

func (b *Base) complete() bool {
	sources := 0
	for _, name := range []string{b.Tar, b.Layout, b.Image} {
		if name != "" {
			sources++
		}
	}
	return sources == 1 && b.Digest != "" && (b.Size > 0) == (b.Tar != "")
}
