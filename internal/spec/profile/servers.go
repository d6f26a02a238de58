package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// ServerSettings is the content of rke2.config as one server has it.
type ServerSettings struct {
	// Source names where the profile sets them, as "rke2.config" or "the config of the node s1".
	Source string
	Config rke2.Config
}

// Servers returns the settings of a server that has none of its own, and then those of each that has.
func (p *Profile) Servers() []ServerSettings {
	all := []ServerSettings{{"rke2.config", p.RKE2.Config}}
	for _, node := range p.Cluster.Nodes {
		if node.Role == rke2.Server && len(node.Config)+len(node.UnsetConfig) > 0 {
			all = append(all, ServerSettings{"the config of the node " + node.Name, node.Settings(p.RKE2.Config)})
		}
	}
	return all
}

// splits reports whether a node's own settings turn a component on or off.
func splits(node inventory.Node) bool {
	return slices.ContainsFunc(rke2.Components(), func(c rke2.Component) bool {
		_, set := node.Config[c.DisableKey()]
		return set || slices.Contains(node.UnsetConfig, c.DisableKey())
	})
}

// mayBootstrap is false for a server whose own settings make it join.
func (p *Profile) mayBootstrap(node inventory.Node) bool {
	return node.Role == rke2.Server && len(node.Config.Appended("server")) == 0 && (!splits(node) || node.Settings(p.RKE2.Config).Runs(rke2.Etcd))
}

// checkServers refuses servers that would not make a working cluster together. A profile that turns components off only
// in rke2.config is not checked, since its servers may share a cluster with those of another.
func (p *Profile) checkServers(v value, items []value, nodes []inventory.Node) {
	split, starts := slices.ContainsFunc(nodes, splits), false
	running := map[rke2.Component]bool{}
	for i, node := range nodes {
		config, settings := items[i].Get("config"), node.Settings(p.RKE2.Config)
		if node.Bootstrap && len(node.Config.Appended("server")) > 0 {
			config.Get("server").Errorf("the bootstrap node starts the cluster, and joins no server; remove one of the two settings")
		}
		warnOfIdleSettings(config, node, settings)
		if node.Role != rke2.Server || !split {
			continue
		}
		starts = starts || node.Bootstrap
		checkSplitServer(config, node, settings)
		for _, component := range rke2.Components() {
			running[component] = running[component] || settings.Runs(component)
		}
	}
	for _, component := range rke2.Components() {
		if starts && !running[component] {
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
	case !settings.Runs(rke2.APIServer):
		for _, component := range []rke2.Component{rke2.ControllerManager, rke2.Scheduler} {
			if settings.Runs(component) {
				api.Errorf("the %s talks only to its own server's API server, and would fail for ever; add %s: true", component, component.DisableKey())
			}
		}
	}
}

// warnOfIdleSettings points out a node's own settings for a component that it does not run.
func warnOfIdleSettings(config value, node inventory.Node, settings rke2.Config) {
	for key, setting := range config.Pairs() {
		for _, component := range rke2.Components() {
			tunes := strings.HasPrefix(strings.TrimPrefix(key.Raw(), "kube-"), string(component)+"-")
			if tunes && setting.IsSet() && (node.Role != rke2.Server || !settings.Runs(component)) {
				key.Warnf("has no effect, since this node runs no %s", component)
			}
		}
	}
}
