package netboot

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const macSize = 6

// Machine is a computer that may install.
type Machine struct {
	// MAC is in lower case, with colons.
	MAC string
	// Node is what it becomes, and has no name if the machine is not in cluster.nodes.
	Node diskfile.Node
	// Join keeps it from starting a cluster.
	Join bool
}

func (m Machine) String() string {
	if m.Node.Name == "" {
		return m.MAC
	}
	return fmt.Sprintf("%s (%s)", m.Node.Name, m.MAC)
}

// ParseMachine reads a value of --mac, which is MAC or MAC=NODE.
func ParseMachine(text string) (Machine, error) {
	address, name, named := strings.Cut(text, "=")
	mac, err := net.ParseMAC(strings.TrimSpace(address))
	const group = 1
	if err != nil || len(mac) != macSize || mac[0]&group != 0 || slices.Max(mac) == 0 || named && name == "" {
		return Machine{}, failure.Input.Errorf("--mac: %.80q is not a network card's address; want 52:54:00:12:34:56, or 52:54:00:12:34:56=NODE", text)
	}
	return Machine{MAC: mac.String(), Node: diskfile.Node{Name: name}}, nil
}

// List returns the nodes that have a MAC address, followed by the added machines, which come from ParseMachine.
func List(contents diskfile.Contents, added []Machine) ([]Machine, error) {
	var machines []Machine
	for _, node := range contents.Nodes {
		// A node that --mac names boots through that card instead, so that two machines cannot become one node.
		renamed := slices.ContainsFunc(added, func(m Machine) bool {
			found, err := contents.Find(m.Node.Name)
			return err == nil && found.Name == node.Name && m.MAC != node.MAC
		})
		if node.MAC != "" && !renamed {
			machines = append(machines, Machine{MAC: node.MAC, Node: node})
		}
	}
	for _, m := range added {
		node, err := nodeOf(contents, m)
		if err != nil {
			return nil, fmt.Errorf("--mac %s: %w", m.MAC, err)
		}
		m.Node = node
		i := slices.IndexFunc(machines, func(other Machine) bool {
			return other.MAC == m.MAC || node.Name != "" && other.Node.Name == node.Name
		})
		switch {
		case i < 0:
			machines = append(machines, m)
		case machines[i] != m:
			return nil, failure.Input.Errorf("--mac: %s conflicts with %s; give each machine one MAC address and one name", m, machines[i])
		}
	}
	if len(machines) == 0 {
		return nil, failure.Input.Errorf("no machine is listed, and netboot answers only those that are; pass --mac for each, or give the nodes a mac in cluster.nodes")
	}
	return machines, nil
}

func nodeOf(contents diskfile.Contents, m Machine) (diskfile.Node, error) {
	owner := slices.IndexFunc(contents.Nodes, func(n diskfile.Node) bool { return n.MAC == m.MAC })
	switch {
	case m.Node.Name == "" && owner < 0:
		return contents.Unlisted, nil
	case m.Node.Name == "":
		return contents.Nodes[owner], nil
	}
	node, err := contents.Find(m.Node.Name)
	if err == nil && owner >= 0 && contents.Nodes[owner].Name != node.Name {
		err = failure.Input.Errorf("cluster.nodes gives this address to %s, not %s; correct one of them", contents.Nodes[owner].Name, node.Name)
	}
	return node, err
}

// copyOf returns the image as the machine gets it. It names the node only if first boot could not find it by its MAC.
func (m Machine) copyOf(image *flash.Image) (*flash.Image, error) {
	personal := bootspec.Personal{Join: m.Join}
	if m.Node.MAC != m.MAC {
		personal.Node = m.Node.Name
	}
	if personal == (bootspec.Personal{}) {
		return image, nil
	}
	image = image.Clone()
	return image, image.Personalise(personal)
}

// Lacks names what the nodes must be given after the installation, because it cannot travel in the clear.
func Lacks(contents diskfile.Contents, machines []Machine) []Lack {
	var lacks []Lack
	if slices.ContainsFunc(machines, func(m Machine) bool { return m.Node.Joins || m.Join }) {
		lacks = append(lacks, Token)
	}
	if contents.Bundle != nil && len(contents.Bundle.Secrets) > 0 {
		lacks = append(lacks, Secrets)
	}
	if contents.NeedsPassword {
		lacks = append(lacks, Password)
	}
	if contents.Encrypted {
		lacks = append(lacks, RecoveryKey)
	}
	return lacks
}

// Lack is something that flash puts on a disk, and netboot does not.
type Lack string

// The things that a node may lack.
const (
	Token       Lack = "token"
	Secrets     Lack = "secrets"
	Password    Lack = "password"
	RecoveryKey Lack = "recovery key"
)
