package bootspec

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// PersonalFile is on the ESP. It has PersonalSize bytes from the start, so that
// it is filled and wiped in place and no FAT is ever changed.
const (
	PersonalFile = "/bundler/node.json"
	PersonalSize = 8 << 10
)

// Personal is what sets one copy of a disk apart from the others.
type Personal struct {
	Version int    `json:"version"`
	Node    string `json:"node,omitempty"`
	// Role is for a machine that the inventory does not list.
	Role rke2.Role `json:"role,omitempty"`
	// Join keeps a bootstrap node from ever starting a cluster.
	Join bool `json:"join,omitempty"`
	// Token is the cluster's join token, until first boot takes it away.
	Token string `json:"token,omitempty"`
}

// Encode returns the content of PersonalFile.
func (p Personal) Encode() ([]byte, error) {
	p.Version = Version
	data, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	if len(data) >= PersonalSize {
		return nil, fmt.Errorf("the node's name and token take %d bytes, and a disk has room for %d", len(data), PersonalSize-1)
	}
	return fmt.Appendf(nil, "%s%*s\n", data, PersonalSize-1-len(data), ""), nil
}

// DecodePersonal reads PersonalFile. Its errors hold none of the file's text.
func DecodePersonal(data []byte) (Personal, error) {
	var p Personal
	if json.Unmarshal(textfile.Decode(data), &p) != nil {
		return Personal{}, errors.New(PersonalFile + " on the ESP is not valid JSON; flash the disk again")
	}
	if p.Version != Version {
		return Personal{}, fmt.Errorf("%s on the ESP has version %d, and this disk reads version %d", PersonalFile, p.Version, Version)
	}
	return p, nil
}
