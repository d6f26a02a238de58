package diskfile

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// ContentsFile is the path of Contents on the EFI system partition (ESP).
const ContentsFile = "/bundler/disk.json"

// MaxContentsSize has room for some 50,000 nodes.
const MaxContentsSize = 8 << 20

// A disk that needs a site file, secrets or a password has contentsVersion, so that a bundler which cannot give it those refuses it.
const plainVersion, contentsVersion = 1, 2

// Contents describes what a disk installs, for programs that cannot read its root filesystem. It holds no secret.
type Contents struct {
	Version int `json:"version"`
	// Name and Digest are the bundle's.
	Name   string       `json:"name"`
	Digest store.Digest `json:"digest"`
	Arch   rke2.Arch    `json:"arch"`
	Nodes  []Node       `json:"nodes,omitempty"`
	// Unlisted describes a machine that is not among Nodes.
	Unlisted Node `json:"unlisted"`
	// TakesRole says that first boot honours `flash --role`, and that an unlisted machine needs it to be a server.
	TakesRole bool `json:"takesRole,omitempty"`
	// TakesPassword says that the disk honours `flash --password-file`, and NeedsPassword that each copy must have one.
	TakesPassword bool `json:"takesPassword,omitempty"`
	NeedsPassword bool `json:"needsPassword,omitempty"`
	// ClosedAtFirst says that, without a console password, nobody can log in until first boot has succeeded.
	ClosedAtFirst bool `json:"closedAtFirst,omitempty"`
	// Bundle is nil unless the disk takes a site file or secrets, and has only what those are checked against.
	Bundle *bundle.Config `json:"bundle,omitempty"`
	// Encrypted says that first boot encrypts the data partition, and so takes a recovery key.
	Encrypted bool `json:"encrypted,omitempty"`
	// Keys are the IDs of the keys that the root trusts to sign a site file.
	Keys []string `json:"keys,omitempty"`
	// DriveSize is os.size in bytes, if the profile sets it. A raw image may end before that, and its copy is enlarged.
	DriveSize int64 `json:"driveSize,omitempty"`
	// Netboot is nil for a disk from bundler's first release.
	Netboot *Netboot `json:"netboot,omitempty"`
}

// MarkEncrypted sets Encrypted, and the version that keeps an older bundler from flashing the disk with no recovery key.
func (c *Contents) MarkEncrypted() { c.Encrypted, c.Version = true, contentsVersion }

// SetLogin records whether the disk can take a console password, and whether it must.
func (c *Contents) SetLogin(takesPassword, needsPassword bool) {
	c.TakesPassword, c.NeedsPassword = takesPassword, needsPassword
	if needsPassword {
		c.Version = contentsVersion
	}
}

// Node describes the node that a machine becomes.
type Node struct {
	Name string    `json:"name,omitempty"`
	Role rke2.Role `json:"role"`
	// Joins says that it cannot start until it is given the cluster's token.
	Joins bool `json:"joins"`
	// CanJoin says that it knows the address of another server, and that first boot honours `flash --join`.
	CanJoin bool `json:"canJoin,omitempty"`
	// HasMAC says that a disk flashed without a name can still become this node, by its MAC address.
	HasMAC bool   `json:"hasMAC,omitempty"`
	MAC    string `json:"mac,omitempty"`
}

// NewContents describes a disk that carries p, which is part of the bundle with the given digest.
func NewContents(digest store.Digest, p *bundle.Platform) (Contents, error) {
	c := Contents{Version: plainVersion, Name: p.Name, Digest: digest, Arch: p.Arch, TakesRole: true, Bundle: outline(p.Config)}
	if c.Bundle != nil {
		c.Version = contentsVersion
	}
	err := c.describeNodes(p.Config)
	return c, err
}

func (c *Contents) describeNodes(p bundle.Config) (err error) {
	describe := func(name string) (Node, error) {
		id, err := p.Cluster.Identify(name, "", p.RKE2.Role, inventory.Facts{})
		config := id.Config(p.RKE2.Config[id.Role], false)
		return Node{Name: id.Name, Role: id.Role, Joins: config["token-file"].Text() == rke2.TokenFile, CanJoin: len(id.JoinURLs(p.RKE2.Config[id.Role])) > 0}, err
	}
	if c.Unlisted, err = describe(""); err != nil {
		return err
	}
	c.Nodes = nil
	for _, listed := range p.Cluster.Nodes {
		node, err := describe(listed.Name)
		if err != nil {
			return err
		}
		node.HasMAC, node.MAC = listed.MAC != "", listed.MAC
		c.Nodes = append(c.Nodes, node)
	}
	return nil
}

// Encode returns the content of ContentsFile.
func (c Contents) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(c, "", "  ")
	if len(data) >= MaxContentsSize {
		return nil, failure.Input.Errorf("cluster.nodes takes more than the %d MiB that a disk has for it; split the cluster", MaxContentsSize>>20)
	}
	return append(data, '\n'), err
}

// ReadContents finds ContentsFile on an ESP.
func ReadContents(esp io.ReaderAt) (Contents, error) {
	var data []byte
	file, err := fat.Open(esp, ContentsFile)
	if err == nil {
		data, err = file.Bytes(MaxContentsSize)
	}
	if err != nil {
		return Contents{}, fmt.Errorf("its ESP does not say what it installs: %w; build the disk again", err)
	}
	return DecodeContents(data)
}

// DecodeContents reads ContentsFile.
func DecodeContents(data []byte) (Contents, error) {
	if len(data) > MaxContentsSize {
		return Contents{}, failure.Input.Errorf("%s on the ESP is larger than %d MiB; build the disk again", ContentsFile, MaxContentsSize>>20)
	}
	var c Contents
	err := json.Unmarshal(data, &c)
	switch {
	case c.Version > contentsVersion:
		return Contents{}, failure.Input.Errorf("%s on the ESP has version %d, and this bundler reads version %d; use a newer bundler", ContentsFile, c.Version, contentsVersion)
	case err != nil:
		return Contents{}, failure.Input.Errorf("%s on the ESP cannot be read: %w; build the disk again", ContentsFile, err)
	case c.Version < plainVersion:
		return Contents{}, failure.Input.Errorf("%s on the ESP has no version; build the disk again", ContentsFile)
	}
	return c, nil
}

// Find returns the node that a machine with this name becomes, by the same rules as first boot.
func (c Contents) Find(name string) (Node, error) {
	var listed inventory.Inventory
	for _, node := range c.Nodes {
		listed.Nodes = append(listed.Nodes, inventory.Node{Name: node.Name, Role: node.Role})
	}
	id, err := listed.Identify(name, "", c.Unlisted.Role, inventory.Facts{})
	if err != nil {
		return Node{}, err
	}
	if id.Name == "" {
		return Node{}, failure.Input.Errorf("%.80q cannot name a node; give a name as in cluster.nodes", name)
	}
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == id.Name }); i >= 0 {
		return c.Nodes[i], nil
	}
	return Node{Name: id.Name, Role: id.Role, Joins: c.Unlisted.Joins, CanJoin: c.Unlisted.CanJoin}, nil
}
