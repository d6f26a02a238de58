package filetemplate

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const factNames = ".Name, .Arch, .RKE2Version, .PodCIDR, .ServiceCIDR, .PodCIDRs, .ServiceCIDRs, .Server, .Site, " +
	".Nodes (.Name, .Role, .IP) and .Node (.Name, .Role, .IP, .IPs, .Address, .Gateway, .MAC, .Bootstrap, .Labels)"

// Facts is the data that a template receives. Profiles depend on these field names.
type Facts struct {
	Name         string
	Arch         rke2.Arch
	RKE2Version  string
	PodCIDR      string // joined by commas when there are two families
	ServiceCIDR  string
	PodCIDRs     []netip.Prefix
	ServiceCIDRs []netip.Prefix
	Server       string
	Nodes        []listedNode
	Site         siteName
	Node         ownNode
}

type listedNode struct {
	Name string
	Role rke2.Role
	IP   string
}

// siteName is text, so that a template can compare it, and it also has .Name, as a node does.
type siteName string

// Name returns the name as plain text.
func (s siteName) Name() string { return string(s) }

// ownNode is the node that gets the file.
type ownNode struct {
	Name      fact
	Role      rke2.Role
	IP        fact
	IPs       []string
	Address   fact
	Gateway   fact
	MAC       fact
	Bootstrap bool
	// A missing label prints as noValue, which tells it from an empty one.
	Labels map[string]fact
}

func (n ownNode) String() string { return fmt.Sprint(n.Name) }

// noValue is what text/template prints for a missing key of a map.
const noValue = "<no value>"

// fact is a string, or unknown.
type fact any

// absence is empty text, so that a template can test it, but it cannot be written.
type absence string

const unknown absence = ""

func (absence) String() string { return noValue }

func factOf(text string) fact {
	if text == "" {
		return unknown
	}
	return text
}

// lacks names the facts that a template mentions and the node does not have.
func (n ownNode) lacks(r reads) string {
	var names []string
	for _, f := range []struct {
		name  string
		value fact
	}{{"Name", n.Name}, {"IP", n.IP}, {"Address", n.Address}, {"Gateway", n.Gateway}, {"MAC", n.MAC}} {
		if f.value == unknown && r.any(f.name) {
			names = append(names, ".Node."+f.name)
		}
	}
	if r.any("Labels") || names == nil {
		names = append(names, "one of .Node.Labels")
	}
	return words.Either(names)
}

// Cluster is what all the nodes of one site share.
type Cluster struct {
	Name    string // the profile's
	Site    string // "" without sites
	Arch    rke2.Arch
	Version rke2.Version
	// Config holds a server's settings.
	Config    rke2.Config
	Inventory inventory.Inventory
}

// Facts returns the facts that do not depend on the node.
func (c Cluster) Facts() Facts {
	pods, services := c.Config["cluster-cidr"], c.Config["service-cidr"]
	f := Facts{
		Name: c.Name, Site: siteName(c.Site), Arch: c.Arch, RKE2Version: c.Version.String(), Server: c.Inventory.Server,
		PodCIDR: pods.Text(), ServiceCIDR: services.Text(), PodCIDRs: prefixes(pods), ServiceCIDRs: prefixes(services),
	}
	for _, node := range c.Inventory.Nodes {
		listed := listedNode{Name: node.Name, Role: node.Role}
		if ips := node.IPs(); len(ips) > 0 {
			listed.IP = ips[0]
		}
		f.Nodes = append(f.Nodes, listed)
	}
	return f
}

func prefixes(setting rke2.Value) (all []netip.Prefix) {
	for _, text := range setting.Fields() {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			all = append(all, prefix)
		}
	}
	return all
}

// On adds the facts of one node. base holds the settings of its role.
func (f Facts) On(id inventory.Identity, base rke2.Config) Facts {
	config := id.Config(base, false)
	node := ownNode{
		Role: id.Role, IPs: config.Appended("node-ip"), Labels: map[string]fact{},
		Name: unknown, IP: unknown, Address: unknown, Gateway: unknown, MAC: factOf(id.MAC),
		// A bootstrap node that is told to join its cluster keeps the files that the build checked.
		Bootstrap: id.Bootstrap || id.JoinAt != "",
	}
	// With this setting, RKE2 adds a random suffix to the name.
	if !config.IsOn("with-node-id") || id.Name != "" {
		node.Name = factOf(cmp.Or(strings.ToLower(config.Last("node-name")), id.Hostname))
	}
	if len(node.IPs) > 0 {
		node.IP = node.IPs[0]
	}
	if id.Address.IsValid() {
		node.Address = id.Address.String()
	}
	if id.Gateway.IsValid() {
		node.Gateway = id.Gateway.String()
	}
	for _, label := range config.Appended("node-label") {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	f.Node = node
	return f
}
