package diff

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/ship/siteview"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// stampedArchive matches an image archive, whose name changes with its content.
var stampedArchive = regexp.MustCompile(`^(` + regexp.QuoteMeta(layout.ImagesDir) + `/[^/]+\.)[0-9a-f]{12}(\.tar(?:\.\w+)?)$`)

// files lists a bundle's entries, except for the RPMs, which the section on packages covers.
func files(s Side, arch rke2.Arch) []item {
	config, rpms := s.configs[arch], map[string]bool{}
	if config.RPM != nil {
		for _, pkg := range config.RPM.Packages {
			rpms[pkg.Path] = true
		}
	}
	var items []item
	for _, e := range config.Entries {
		if rpms[e.Path] {
			continue
		}
		facts := Facts{
			factPath: e.Path, factType: string(e.Type), factDigest: string(e.Claim().Digest), factLink: e.Link, factRole: string(e.Role),
			factOwner: cmp.Or(e.Owner, "root"), factGroup: cmp.Or(e.Group, "root"),
		}
		if e.Type != layout.Symlink {
			facts[factMode] = e.Mode.String()
		}
		items = append(items, item{name: stampedArchive.ReplaceAllString(e.Path, "$1*$2"), slot: string(e.Role), facts: facts, unpacked: e.Archive != ""})
	}
	return foldAddonArchives(items)
}

// foldAddonArchives merges the archives of the add-ons' images into one item. Their names do not say which image each
// holds, and the section on images lists what changed in them.
func foldAddonArchives(items []item) []item {
	var archives, others []item
	for _, it := range items {
		if strings.HasPrefix(it.name, layout.ImagesDir+"/bundler-images.") {
			archives = append(archives, it)
		} else {
			others = append(others, it)
		}
	}
	if len(archives) < 2 {
		return items
	}
	var digests []byte
	for _, it := range archives {
		digests = append(digests, it.facts[factDigest]...)
	}
	all := archives[0]
	all.facts[factPath], all.facts[factDigest] = all.name, string(store.BlobOf(digests).Digest)
	return append(others, all)
}

func bundleInventory(s Side) []item { return inventoryItems(s.config().Cluster) }

func inventoryItems(cluster inventory.Inventory) []item {
	items := present(factValue, map[string]string{"cluster.server": cluster.Server, "cluster.labels": labels(cluster.Labels)})
	for _, node := range cluster.Nodes {
		facts := Facts{factRole: string(node.Role), factMAC: node.MAC, factLabels: labels(node.Labels), factTaints: join(node.Taints)}
		if node.Bootstrap {
			facts[factBootstrap] = "true"
		}
		var addresses []string
		for _, address := range node.Addresses() {
			addresses = append(addresses, address.String())
		}
		if addresses != nil {
			facts[factAddress] = join(addresses)
		}
		if node.Gateway.IsValid() {
			facts[factGateway] = node.Gateway.String()
		}
		items = append(items, item{name: "node " + node.Name, facts: facts})
		items = append(items, lineItems(siteview.Settings("node "+node.Name+": config.", node.Config, node.UnsetConfig...))...)
		items = append(items, networkItems("node "+node.Name+": network.", node.Network)...)
	}
	return append(items, networkItems("cluster.network.", cluster.Network)...)
}

func networkItems(prefix string, network netplan.Network) (items []item) {
	for _, d := range network {
		items = append(items, item{name: prefix + d.ID, facts: Facts{factValue: d.String()}})
	}
	return items
}

func labels(values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+values[key])
	}
	return strings.Join(pairs, ", ")
}
