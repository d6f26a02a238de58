package profile

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// tunedBy returns the only component that a setting affects, or "".
func tunedBy(name string) rke2.Component {
	if name == "audit-policy-file" || name == "pod-security-admission-config-file" {
		return rke2.APIServer
	}
	for _, component := range rke2.Components() {
		if strings.HasPrefix(strings.TrimPrefix(name, "kube-"), string(component)+"-") {
			return component
		}
	}
	return ""
}

// checkIdleSettings refuses a setting, such as where etcd's snapshots go, that only servers without its component have.
// Servers may share all their settings, as through a YAML anchor.
func (p *Profile) checkIdleSettings(items []value, nodes []inventory.Node) {
	type setting struct{ key, text string }
	type place struct {
		setting
		at value
	}
	var idle []place
	heeded := map[setting]bool{}
	for i, node := range nodes {
		settings := node.Settings(p.RKE2.Config)
		for key := range items[i].Get("config").Pairs() {
			own, set := node.Config[key.Raw()]
			component, s := tunedBy(key.Raw()), setting{key.Raw(), own.Text()}
			switch {
			case !set || component == "" || node.Role != rke2.Server:
			case settings.Runs(component):
				heeded[s] = true
			default:
				idle = append(idle, place{s, key})
			}
		}
	}
	for _, one := range idle {
		if !heeded[one.setting] {
			component := tunedBy(one.key)
			p.refuseAt(one.at, Finding{
				Name:    "setting/" + strings.TrimSuffix(one.key, "+"),
				Message: fmt.Sprintf("RKE2 would ignore this, since the node has %s; move it to the servers that run %s, or to rke2.config", component.DisableKey(), component),
			})
		}
	}
}
