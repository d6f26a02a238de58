// Package export writes a signed artifact as a tar of an OCI layout, and reads such a tar without unpacking it. An
// export may be split into parts, and may be a delta or a patch.
package export

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/bundler/bundler/pkg/store"
)

const (
	noteFile = "bundler-export.json"
	// Only a patch has patchVersion, so that a program which knows no patches refuses nothing else.
	version, patchVersion = 1, 2

	maxMembers = 200_000
	maxNote    = 16 << 20
	// maxHead bounds what a reader of a pipe must hold in memory.
	maxHead = 256 << 20
)

// note is the tar's first member, and lists the others. It is not signed: it only serves to detect damage, and to tell
// a blob that a delta leaves out from one that was lost.
type note struct {
	Version int `json:"version"`
	// Index is the digest of index.json.
	Index store.Digest `json:"index"`
	Base  *Base        `json:"base,omitempty"`
	// Head lists the blobs that describe the artifact, and Layers the rest, in the tar's order.
	Head   []store.Digest `json:"head"`
	Layers []store.Digest `json:"layers"`
	// Patch is set if the tar ends with one.
	Patch *patchNote `json:"patch,omitempty"`
	// Sum is the digest of the note with Sum left empty.
	Sum store.Digest `json:"sum,omitempty"`
}

// Base says what a delta was made against. One of its fields may be empty.
type Base struct {
	Digest store.Digest `json:"digest,omitempty"`
	// Lock is the digest of the lock within that bundle.
	Lock store.Digest `json:"lock,omitempty"`
	// Patch means that the delta is a patch.
	Patch bool `json:"patch,omitempty"`
}

func (b Base) String() string {
	if b.Digest == "" {
		return "the bundle whose lock is " + string(b.Lock)
	}
	return string(b.Digest)
}

func (n note) neededVersion() int {
	if n.Patch != nil {
		return patchVersion
	}
	return version
}

func (n note) encode() ([]byte, error) {
	n.Sum = ""
	bare, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	n.Sum = store.BlobOf(bare).Digest
	return json.Marshal(n)
}

func decodeNote(data []byte) (*note, error) {
	var n note
	err := json.Unmarshal(data, &n)
	if n.Version > patchVersion {
		return nil, newerError(n.Version, patchVersion)
	}
	if err != nil {
		return nil, err
	}
	if again, err := n.encode(); err != nil || !bytes.Equal(again, data) || n.Version != n.neededVersion() || (n.Patch != nil) != (n.Base != nil && n.Base.Patch) {
		return nil, errors.New(noteFile + " does not match its own checksum")
	}
	return &n, nil
}
