package profile

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// APIServer is the profile as one API server has it.
type APIServer struct {
	// Node is "" for a server that has no settings of its own.
	Node string
	// Profile has the node's settings in RKE2.Config.
	*Profile
}

// APIServers returns one item for each way in which the listed API servers are set up, or the profile itself if it
// lists none.
func (p *Profile) APIServers() (all []APIServer) {
	seen := map[string]bool{}
	for _, node := range p.Cluster.Nodes {
		if node.Role != rke2.Server {
			continue
		}
		server := APIServer{Profile: p}
		if len(node.Config)+len(node.UnsetConfig) > 0 {
			server = APIServer{node.Name, new(*p)}
			server.RKE2.Config = node.Settings(p.RKE2.Config)
		}
		if text := string(server.RKE2.Config.YAML()); server.RKE2.Config.Runs(rke2.APIServer) && !seen[text] {
			all, seen[text] = append(all, server), true
		}
	}
	if all == nil {
		return []APIServer{{Profile: p}}
	}
	return all
}

// Source says where the server's settings come from.
func (s APIServer) Source() string {
	if s.Node == "" {
		return "rke2.config"
	}
	return "the settings of the node " + s.Node
}

// splits reports whether a node's own settings turn a component on or off.
func splits(node inventory.Node) bool {
	return slices.ContainsFunc(rke2.Components(), func(c rke2.Component) bool {
		_, set := node.Config[c.DisableKey()]
		return set || slices.Contains(node.UnsetConfig, c.DisableKey())
	})
}

// checkComponentSwitch refuses a setting such as disable-etcd unless bundler and RKE2 would read it alike.
func checkComponentSwitch(key, setting value) {
	name, appends := strings.CutSuffix(key.Raw(), "+")
	if !slices.ContainsFunc(rke2.Components(), func(c rke2.Component) bool { return c.DisableKey() == name }) {
		return
	}
	if appends {
		key.Errorf("this setting is true or false, so it cannot be appended to; remove the +")
	} else if _, err := strconv.ParseBool(readSetting(setting).Text()); err != nil {
		setting.Errorf("write true or false, since RKE2 does not start with anything else")
	}
}

// bootstrapCandidates returns the indexes of the servers whose settings do not make them join.
func (p *Profile) bootstrapCandidates(nodes []inventory.Node) (servers []int) {
	split := slices.ContainsFunc(nodes, splits)
	for i, node := range nodes {
		if node.Role == rke2.Server && !namesServer(node) && (!split || node.Settings(p.RKE2.Config).Runs(rke2.Etcd)) {
			servers = append(servers, i)
		}
	}
	return servers
}

func namesServer(node inventory.Node) bool { return len(node.Config.Appended("server")) > 0 }

// checkServers refuses servers that would not make a working cluster together. A profile that turns components off only
// in rke2.config is not checked, since its servers may share a cluster with those of another.
func (p *Profile) checkServers(v value, items []value, inv inventory.Inventory) {
	split := slices.ContainsFunc(inv.Nodes, splits)
	starts := slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return n.Bootstrap })
	running := map[rke2.Component]bool{}
	for i, node := range inv.Nodes {
		config, settings := items[i].Get("config"), node.Settings(p.RKE2.Config)
		if node.Bootstrap && namesServer(node) {
			config.Get("server").Errorf("the bootstrap node starts the cluster, and joins no server; remove one of the two settings")
		}
		if starts && (split || namesServer(node)) {
			checkJoin(config, node, inv.Server)
		}
		if node.Role != rke2.Server || !split {
			continue
		}
		checkSplitServer(config, node, settings)
		for _, component := range rke2.Components() {
			running[component] = running[component] || settings.Runs(component)
		}
	}
	for _, component := range rke2.Components() {
		if split && starts && !running[component] {
			p.refuseAt(v, Finding{
				Name:    "servers/" + string(component),
				Message: fmt.Sprintf("every listed server has %s, so the cluster would not work; list a server without it", component.DisableKey()),
			})
		}
	}
}

func checkSplitServer(config value, node inventory.Node, settings rke2.Config) {
	etcd, api := config.Get(rke2.Etcd.DisableKey()), config.Get(rke2.APIServer.DisableKey())
	external := settings.Last("datastore-endpoint") != ""
	switch {
	case external && !settings.Runs(rke2.APIServer):
		api.Errorf("RKE2 refuses this together with datastore-endpoint, since no server then runs etcd; remove it, or make the node an agent")
	case external && !settings.Runs(rke2.Etcd):
		etcd.Errorf("RKE2 refuses this together with datastore-endpoint, which turns etcd off already; remove it")
	case node.Bootstrap && !settings.Runs(rke2.Etcd):
		etcd.Errorf("the bootstrap node must run etcd, or RKE2 would keep the cluster in SQLite; set bootstrap: true on a server that runs etcd")
	case !settings.Runs(rke2.Etcd) && !settings.Runs(rke2.APIServer):
		etcd.Errorf("a server needs etcd or the API server; remove one of the two settings, or make the node an agent")
	}
}

// checkJoin refuses a node of a new cluster that would wait for ever to join itself.
func checkJoin(at value, node inventory.Node, host string) {
	if own := node.Config.Appended("server"); len(own) > 0 {
		if parsed, err := url.Parse(own[len(own)-1]); err == nil {
			host = parsed.Hostname()
		}
	}
	if !node.Bootstrap && node.IsAt(host) {
		at.Errorf("this node would join the cluster at %s, which is the node itself; set server in its config to https://HOST:9345, with the bootstrap node as HOST", host)
	}
}
