package shape

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bundler/bundler/internal/format/kube"
)

// rule is a form of name: Kubernetes' own test for it, and what it allows in words.
type rule struct {
	faults func(string) []string
	allows string
}

var (
	dnsLabel    = rule{validation.IsDNS1123Label, "up to 63 lower-case letters, digits and -, with a letter or digit at each end"}
	serviceName = rule{validation.IsDNS1035Label, "up to 63 lower-case letters, digits and -, from a letter to a letter or digit"}
	subdomain   = rule{validation.IsDNS1123Subdomain, "up to 253 lower-case letters, digits, - and ., with a letter or digit at each end"}
	pathSegment = rule{content.IsPathSegmentName, "a name without / or %"}
	portName    = rule{validation.IsValidPortName, "up to 15 lower-case letters, digits and -, with at least one letter"}
	labelValue  = rule{content.IsLabelValue, "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"}
	labelKey    = rule{content.IsLabelKey, labelValue.allows + ", after an optional prefix such as example.com/"}
	dataKey     = rule{validation.IsConfigMapKey, "up to 253 letters, digits, -, _ and ."}
	// An annotation's prefix, unlike a label's, may have capitals.
	annotationKey = rule{func(key string) []string { return content.IsLabelKey(strings.ToLower(key)) }, labelKey.allows}
)

// looselyNamed lists the built-in kinds whose names need not be DNS names.
var looselyNamed = strings.Fields(`Role RoleBinding ClusterRole ClusterRoleBinding PodDisruptionBudget Event IPAddress
	CertificateSigningRequest CSIDriver ClusterTrustBundle StorageVersion LeaseCandidate`)

// maxNames has the kinds whose names are limited because their controllers derive labels or other names from them.
var maxNames = map[string]int{"batch/CronJob": 52, "batch/Job": 63}

func (in *inspection) nameRule() rule {
	_, builtin := GoType(in.object)
	switch kind := in.object.Kind(); {
	case len(in.definitions[kindOf(in.object)]) > 0 || in.object.Group() == "helm.cattle.io":
		return subdomain
	case !builtin || slices.Contains(looselyNamed, kind):
		return pathSegment
	case kind == "Service" && in.minor < 36:
		return serviceName
	case kind == "Service" || kind == "Namespace" || kind == "StatefulSet":
		return dnsLabel
	}
	return subdomain
}

// identity checks the object's name and namespace.
func (in *inspection) identity() {
	var root *kube.Path
	metadata, name := root.Key("metadata"), in.object.Text("metadata", "name")
	in.text(metadata.Key("name"), name, in.nameRule())
	if limit, ok := maxNames[in.object.Group()+"/"+in.object.Kind()]; ok && len(name) > limit {
		in.report(metadata.Key("name"), "has %d characters, and the API server takes %d; shorten it", len(name), limit)
	}
	if in.object.Name() == "" && isBlank(in.object.Get("metadata", "name")) {
		in.report(metadata.Key("name"), "is missing; give the object a name")
	}
	if in.apis.Serves(in.object.APIVersion(), in.object.Kind()) && in.apis.Namespaced(in.object.APIVersion(), in.object.Kind()) {
		in.text(metadata.Key("namespace"), in.object.Namespace(), dnsLabel)
	}
}

// syntax checks the names, keys and labels in one field of a built-in type.
func (in *inspection) syntax(at *kube.Path, value any, owner reflect.Type) {
	switch owner.Name() + "." + at.Last() {
	case "ObjectMeta.labels", "LabelSelector.matchLabels", "ServiceSpec.selector", "PodSpec.nodeSelector":
		in.keys(at, value, labelKey)
		labels, _ := value.(kube.Fields)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			in.text(at.Key(key), labels[key], labelValue)
		}
	case "ObjectMeta.annotations":
		in.keys(at, value, annotationKey)
	case "ConfigMap.data", "ConfigMap.binaryData", "Secret.data", "Secret.stringData":
		in.keys(at, value, dataKey)
	case "LabelSelectorRequirement.key", "NodeSelectorRequirement.key", "Toleration.key":
		in.text(at, value, labelKey)
	case "Container.name", "Volume.name", "ServicePort.name":
		in.text(at, value, dnsLabel)
	case "ContainerPort.name":
		in.text(at, value, portName)
	}
}

func (in *inspection) text(at *kube.Path, value any, r rule) {
	if text, _ := value.(string); text != "" && len(r.faults(text)) > 0 {
		in.report(at, "has a value that the API server refuses; use %s", r.allows)
	}
}

func (in *inspection) keys(at *kube.Path, value any, r rule) {
	fields, _ := value.(kube.Fields)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if len(r.faults(key)) > 0 {
			in.report(at.Key(key), "is a key that the API server refuses; use %s", r.allows)
		}
	}
}
