package inventory

import (
	"cmp"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Facts is what a machine knows about itself.
type Facts struct {
	Hostname string
	MACs     []string // with colons, in any case
	DMI      map[Fact]string
}

// The values of Identity.MatchedBy.
const (
	ByName     = "name"
	ByMAC      = "MAC"
	ByHostname = "host name"
)

// Identity is one machine's name, role and addresses in its cluster. It is stored on the node.
type Identity struct {
	// Name is the node's name in Kubernetes. It is "" where RKE2 is left to use the host name.
	Name string `json:"name,omitempty"`
	// Hostname is set only if Name is not, and is then the name that RKE2 takes.
	Hostname  string    `json:"hostname,omitempty"`
	Role      rke2.Role `json:"role"`
	Bootstrap bool      `json:"bootstrap,omitempty"`
	Listed    bool      `json:"listed,omitempty"`
	MatchedBy string    `json:"matchedBy,omitempty"`
	// RoleUnknown is set if the inventory omits this machine, and it is a server only by default.
	RoleUnknown bool `json:"roleUnknown,omitempty"`
	// Server is the host at which the cluster's nodes join.
	Server string `json:"server,omitempty"`
	// OtherServers are the addresses or names of the inventory's other servers.
	OtherServers []string `json:"otherServers,omitempty"`
	// JoinAt is the URL at which a bootstrap node joins instead of starting the cluster.
	JoinAt string `json:"joinAt,omitempty"`
	// Clustered is set if the inventory describes a cluster, as opposed to standalone machines.
	Clustered     bool              `json:"clustered,omitempty"`
	MAC           string            `json:"mac,omitempty"`
	Address       netip.Prefix      `json:"address,omitzero"`
	SecondAddress netip.Prefix      `json:"secondAddress,omitzero"`
	Gateway       netip.Addr        `json:"gateway,omitzero"`
	Labels        map[string]string `json:"labels,omitempty"` // with facts filled in
	Taints        []string          `json:"taints,omitempty"`
	// Own and Unset are the Config and the UnsetConfig of the node's entry.
	Own   rke2.Config `json:"config,omitempty"`
	Unset []string    `json:"unsetConfig,omitempty"`
	// Network is set up only on a disk. A host keeps the network that its own system gives it.
	Network netplan.Network `json:"network,omitempty"`
}

// Joins reports whether the node joins an existing cluster, and so needs its token. It does not consider a `server`
// setting in rke2.config, which also makes a node join.
func (id Identity) Joins() bool {
	return !id.Bootstrap && (id.Clustered || id.Server != "" || id.Role == rke2.Agent)
}

// Addresses returns the node's addresses, with the cluster's primary family first.
func (id Identity) Addresses() []netip.Prefix { return valid(id.Address, id.SecondAddress) }

// Identify finds a machine in the inventory by name if one is given, else by MAC, else by host name. An unlisted
// machine gets role, or else defaultRole, and joins the listed ones.
func (inv Inventory) Identify(name string, role, defaultRole rke2.Role, facts Facts) (Identity, error) {
	name = hostName(name)
	node, matchedBy, err := inv.find(name, facts)
	if err != nil {
		return Identity{}, err
	}
	listed := matchedBy != ""
	switch {
	case !listed:
		node = Node{Name: name, Role: cmp.Or(role, defaultRole)}
	case role != "" && role != node.Role:
		return Identity{}, failure.Input.Errorf("this machine is %s by its %s, and cluster.nodes gives that node the role %s, not %s; leave out --role, or correct cluster.nodes", node.Name, matchedBy, node.Role, role)
	}
	id := inv.identityOf(node, matchedBy, facts)
	id.RoleUnknown = !listed && len(inv.Nodes) > 0 && role == "" && defaultRole == rke2.Server
	for _, other := range inv.where(func(n Node) bool { return n.Role == rke2.Server && n.Name != node.Name }) {
		id.OtherServers = append(id.OtherServers, other.Host())
	}
	return id, nil
}

// Identities yields each listed node, and then an unlisted machine of each role, as far as they are known without the
// machines themselves. It leaves out OtherServers.
func (inv Inventory) Identities() iter.Seq[Identity] {
	return func(yield func(Identity) bool) {
		for _, node := range inv.Nodes {
			if !yield(inv.identityOf(node, ByName, Facts{})) {
				return
			}
		}
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			if !yield(inv.identityOf(Node{Role: role}, "", Facts{Hostname: "unlisted"})) {
				return
			}
		}
	}
}

func (inv Inventory) identityOf(node Node, matchedBy string, facts Facts) Identity {
	id := Identity{
		Name: node.Name, Role: node.Role, Bootstrap: node.Bootstrap, Listed: matchedBy != "", MatchedBy: matchedBy,
		Server: inv.Server, Clustered: len(inv.Nodes) > 0 || inv.Server != "",
		MAC: node.MAC, Address: node.Address, SecondAddress: node.SecondAddress, Gateway: node.Gateway, Taints: slices.Clone(node.Taints),
		Own: node.Config, Unset: node.UnsetConfig, Network: node.Network,
	}
	if !id.Listed {
		id.Network = inv.Network
	}
	if node.Name == "" {
		id.Hostname = strings.ToLower(strings.TrimSpace(facts.Hostname))
	}
	// A single-node inventory may have no join address, but an unlisted machine must not start a second cluster.
	if id.Server == "" && !id.Bootstrap {
		if first := slices.IndexFunc(inv.Nodes, func(n Node) bool { return n.Bootstrap }); first >= 0 {
			id.Server = inv.Nodes[first].Name
		}
	}
	if len(inv.Labels)+len(node.Labels) > 0 {
		id.Labels = map[string]string{}
		maps.Copy(id.Labels, inv.Labels)
		for _, label := range node.Config.Appended("node-label") {
			delete(id.Labels, labelKey(label))
		}
		maps.Copy(id.Labels, node.Labels)
		for key, value := range id.Labels {
			id.Labels[key] = ExpandLabel(value, facts.DMI)
		}
	}
	return id
}

// find returns an empty matchedBy for a machine that is not listed.
func (inv Inventory) find(name string, facts Facts) (node Node, matchedBy string, err error) {
	found, matchedBy := inv.withMAC(facts.MACs), ByMAC
	if name != "" {
		found, matchedBy = inv.named(name), ByName
	} else if len(found) == 0 {
		found, matchedBy = inv.named(hostName(facts.Hostname)), ByHostname
	}
	switch {
	case len(found) == 0 && name != "":
		return Node{}, "", inv.checkUnlisted(name)
	case len(found) == 0:
		return Node{}, "", nil
	case len(found) == 1:
		return found[0], matchedBy, nil
	}
	return Node{}, "", failure.Input.Errorf("by its %s this machine could be %s or %s in cluster.nodes; give the full name of one with --node", matchedBy, found[0].Name, found[1].Name)
}

func (inv Inventory) checkUnlisted(name string) error {
	if len(inv.Nodes) == 0 {
		if !IsDNSName(name) {
			return failure.Input.Errorf("%.80q cannot name a node; use letters, digits, - and . as in a host name", name)
		}
		return nil
	}
	names := make([]string, len(inv.Nodes))
	for i, node := range inv.Nodes {
		names[i] = node.Name
	}
	if near := words.Nearest(name, names); near != "" {
		return failure.Input.Errorf("cluster.nodes has no node %.80q; did you mean %q?", name, near)
	}
	const shown = 8
	if len(names) > shown {
		names = append(names[:shown], "another that it lists")
	}
	return failure.Input.Errorf("cluster.nodes has no node %.80q; choose %s", name, words.Either(names))
}

// named prefers an exact match. Otherwise one name must be the other's first label, so a1.east never matches a1.west.
func (inv Inventory) named(name string) []Node {
	if exact := inv.where(func(n Node) bool { return n.Name == name }); len(exact) > 0 {
		return exact
	}
	return inv.where(func(n Node) bool { return shortName(n.Name) == name || n.Name == shortName(name) })
}

func (inv Inventory) withMAC(macs []string) []Node {
	own := map[string]bool{}
	for _, mac := range macs {
		own[strings.ToLower(strings.TrimSpace(mac))] = true
	}
	return inv.where(func(n Node) bool { return n.MAC != "" && own[n.MAC] })
}

func (inv Inventory) where(matches func(Node) bool) []Node {
	return slices.DeleteFunc(slices.Clone(inv.Nodes), func(n Node) bool { return !matches(n) })
}

func hostName(text string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".")
}

func shortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}
