package manifest

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// NetworkConfig returns the HelmChartConfig of the provider's chart, and its file's name.
func NetworkConfig(n profile.Network) (name string, data []byte, err error) {
	if n.Provider == rke2.NoCNI {
		return "", nil, nil
	}
	values, err := NetworkValues(n)
	if err != nil {
		return "", nil, err
	}
	spec := kube.Fields{}
	if err := setValues(spec, values); err != nil {
		return "", nil, failure.Input.Mark(n.At.Errorf("network.values: %w", err))
	}
	if n.FailurePolicy != "" {
		spec["failurePolicy"] = n.FailurePolicy
	}
	chart := n.Provider.Chart()
	data, err = kube.Encode([]kube.Object{object(helmAPI, "HelmChartConfig", SystemNamespace, chart, kube.Fields{"spec": spec})})
	return chart + "-config.yaml", data, err
}

// NetworkValues returns the provider chart's values: network.values merged with those for mtu and the other settings.
func NetworkValues(n profile.Network) (profile.Values, error) {
	m := mapping{Network: n}
	switch n.Provider {
	case rke2.Canal:
		m.canal()
	case rke2.Calico:
		m.calico()
	case rke2.Cilium:
		m.cilium()
	case rke2.Flannel:
		m.flannel()
	case rke2.NoCNI:
	}
	for _, path := range []string{"global.clusterCIDR", "global.clusterCIDRv4", "global.clusterCIDRv6"} {
		if m.given(path) != nil {
			m.refuse("network.values: RKE2 overwrites %s; set network.podCIDR instead", path)
		}
	}
	values := kube.MergeValues(m.fromSettings, n.Values)
	if len(m.problems) > 0 || len(values) == 0 {
		return nil, errors.Join(m.problems...)
	}
	return values, nil
}

// mapping translates the network section's settings into chart values. Its paths are keys joined by dots.
type mapping struct {
	profile.Network
	fromSettings profile.Values
	problems     []error
}

// given returns what network.values has at a path, or nil.
func (m *mapping) given(path string) any {
	return kube.Object{Fields: m.Values}.Get(strings.Split(path, ".")...)
}

func (m *mapping) refuse(format string, args ...any) {
	m.problems = append(m.problems, failure.Input.Mark(m.At.Errorf(format, args...)))
}

func (m *mapping) conflict(setting, path string) {
	m.refuse("network.values: %s would undo network.%s; remove one of them", path, setting)
}

// set sets the value at path for the named setting. network.values may repeat that value, but not contradict it.
func (m *mapping) set(setting, path string, value any) {
	keys := strings.Split(path, ".")
	for theirs, depth := m.Values, 0; depth < len(keys); depth++ {
		found, present := theirs[keys[depth]]
		if !present {
			break
		}
		var isMap bool
		theirs, isMap = found.(profile.Values)
		if last := depth == len(keys)-1; last && !reflect.DeepEqual(found, value) || !last && !isMap {
			m.conflict(setting, strings.Join(keys[:depth+1], "."))
			return
		}
	}
	for _, key := range slices.Backward(keys[1:]) {
		value = profile.Values{key: value}
	}
	m.fromSettings = kube.MergeValues(m.fromSettings, profile.Values{keys[0]: value})
}

// tolerate sets the tolerations at path. It repeats the chart's defaults, because Helm replaces lists whole.
func (m *mapping) tolerate(path string, defaults []profile.Toleration) {
	if len(m.Tolerations) == 0 {
		return
	}
	var list []any
	for _, t := range slices.Concat(defaults, m.Tolerations) {
		fields := profile.Values{"key": t.Key, "operator": t.Operator, "value": t.Value, "effect": t.Effect}
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == "" })
		if t.TolerationSeconds != nil {
			fields["tolerationSeconds"] = *t.TolerationSeconds
		}
		list = append(list, fields)
	}
	m.set("tolerations", path, list)
}
