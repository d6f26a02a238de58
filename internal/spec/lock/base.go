package lock

import "github.com/bundler/bundler/pkg/store"

// Base pins the operating system of one architecture's disk. Exactly one of Tar, Layout and Image is set.
type Base struct {
	// Tar and Layout are paths from the profile's folder.
	Tar    string `json:"tar,omitempty"`
	Layout string `json:"layout,omitempty"`
	Image  string `json:"image,omitempty"`
	// Index is what Image named, where that is not the manifest itself.
	Index store.Digest `json:"index,omitempty"`
	Size  int64        `json:"size,omitempty"` // of a tar
	// Digest is of the tar, or of this architecture's manifest.
	Digest store.Digest `json:"digest"`

	// Stamp is the state of the tar's file when this process hashed it. It is never stored.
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
