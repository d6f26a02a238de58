package bootspec

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// PersonalFile is on the ESP. It always has PersonalSize bytes, so that it can be written and wiped in place, without
// changing the FAT.
const (
	PersonalFile = "/bundler/node.json"
	PersonalSize = 8 << 10
)

// SuppliesFile is on the ESP of a disk that takes a site file or secrets, and holds a diskfile.Supplies. Like
// PersonalFile, it has a fixed size.
const SuppliesFile = "/bundler/supplies.bin"

// Personal holds the settings of one flashed copy of a disk.
type Personal struct {
	Version int    `json:"version"`
	Node    string `json:"node,omitempty"`
	// Role is for a machine that the inventory does not list.
	Role rke2.Role `json:"role,omitempty"`
	// Join makes a bootstrap node join the existing cluster instead of starting a new one.
	Join bool `json:"join,omitempty"`
	// Token is the cluster's join token. First boot wipes it from the ESP.
	Token string `json:"token,omitempty"`
	// Password is the hash of the console password, as /etc/shadow has it. First boot wipes it too, and Recovery.
	Password string    `json:"password,omitempty"`
	Recovery *Recovery `json:"recovery,omitempty"`
}

// WithoutSecrets returns what may stay on the ESP.
func (p Personal) WithoutSecrets() Personal {
	p.Token, p.Password, p.Recovery = "", "", nil
	return p
}

// HasSecrets reports whether p holds anything that must not stay on the ESP, or be shown to others.
func (p Personal) HasSecrets() bool { return p != p.WithoutSecrets() }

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

// DecodePersonal reads PersonalFile. Its errors never quote the file, which may hold the token.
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
