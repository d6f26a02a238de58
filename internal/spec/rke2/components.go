package rke2

import (
	"path"
	"strings"
)

// Flags returns what the setting COMPONENT-arg passes to a program such as kube-apiserver. The last value of a flag wins.
func (c Config) Flags(component string) map[string]string {
	values := map[string]string{}
	for _, arg := range c[component+"-arg"].Items {
		flag, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		values[flag] = value
	}
	return values
}

// HostPath maps a path in a component's static pod to the node's path. Each item of the setting COMPONENT-extra-mount
// is SOURCE:TARGET[:OPTIONS].
func (c Config) HostPath(component, name string) string {
	found, longest := name, 0
	for _, mount := range c[component+"-extra-mount"].Fields() {
		parts := strings.Split(mount, ":")
		if len(parts) < 2 {
			continue
		}
		target := path.Clean(parts[1])
		if rest, inside := strings.CutPrefix(name+"/", target+"/"); inside && len(target) > longest {
			found, longest = path.Join(parts[0], rest), len(target)
		}
	}
	return found
}
