package discover

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
)

// walker searches one object.
type walker struct {
	origin, object string
	// path holds the steps to the current value, each with its separator.
	path   []string
	budget *int
	found  []Found
	// ignored holds the names in parts that are switched off.
	ignored  []string
	problems []error
}

var (
	workloadGroups = []string{"", "apps", "batch"}
	// These groups and keys hold only schemas, patterns and the names of other things.
	imagelessGroups = []string{
		"apiextensions.k8s.io", "admissionregistration.k8s.io", "rbac.authorization.k8s.io", "policy.sigstore.dev",
		"constraints.gatekeeper.sh", "templates.gatekeeper.sh", "policies.kubewarden.io", "policies.kyverno.io",
		"image.toolkit.fluxcd.io",
	}
	imagelessKeys = []string{
		"description", "labels", "matchLabels", "matchExpressions", "nodeSelector", "openAPIV3Schema",
		"kubectl.kubernetes.io/last-applied-configuration", "chartContent",
	}
	patternKeys = []string{"match", "exclude", "preconditions", "context", "validate", "verifyImages"}
)

func (w *walker) resource(object kube.Object, s scope) {
	group := object.Group()
	if slices.Contains(imagelessGroups, group) {
		return
	}
	s.workload = s.depth == 0 && !s.values && slices.Contains(workloadGroups, group)
	s.machines = strings.HasPrefix(group, "infrastructure.") || group == "metal3.io" || group == "harvesterhci.io"
	s.policy = group == "kyverno.io"
	s.doubtful = s.doubtful || feedsRender(object)
	fields := maps.Clone(object.Fields)
	delete(fields, "status")
	if group == "" && (object.Kind() == "Secret" || object.Kind() == "ConfigMap") {
		for _, section := range []string{"binaryData", "data", "stringData"} {
			delete(fields, section)
			w.entries(object, section, s)
		}
	}
	w.fields("", fields, s)
}

// entries searches one section of a ConfigMap or Secret.
func (w *walker) entries(object kube.Object, section string, s scope) {
	entries, _ := object.Get(section).(kube.Fields)
	w.enter("." + section)
	defer w.leave()
	isSecret := object.Kind() == "Secret"
	if isSecret && s.secret == 0 {
		s.secret = len(w.path) + 1
	}
	if section == "binaryData" || isSecret && section == "data" {
		entries = maps.Clone(entries)
		for key := range entries {
			if data, ok := decodeBase64(object.Text(section, key)); ok {
				entries[key] = data
			}
		}
	}
	s.workload = false
	// Rook, for one, keeps its images under plain keys in a ConfigMap whose name says what they are.
	s.named = s.under(object.Name()).named
	// A Secret may be one layer of a chart's values, which a later layer overrides.
	for key := range entries {
		s.doubtful = s.doubtful || isSecret && strings.Contains(fold(object.Name())+" "+fold(key), "values")
	}
	w.fields(section, entries, s)
}

func (w *walker) value(key string, value any, s scope) {
	if s.depth > 0 {
		*w.budget -= nodeCost
	}
	if *w.budget < 0 {
		return
	}
	switch value := value.(type) {
	case string:
		w.text(key, value, s)
	case []any:
		w.list(key, value, s)
	case kube.Fields:
		if object := (kube.Object{Fields: value}); object.Kind() != "" && object.APIVersion() != "" && !s.policy {
			s.depth = max(s.depth, 1)
			w.resource(object, s)
		} else {
			w.fields(key, value, s)
		}
	}
}

func (w *walker) fields(parent string, fields kube.Fields, s scope) {
	if slices.Contains(containerLists, parent) && s.secret == 0 {
		fields = withVariables(fields)
	}
	w.pairs(parent, fields, switchesIn(fields), s)
}

func (w *walker) pairs(parent string, fields kube.Fields, off switchedOff, s scope) {
	s.off = s.off || off[""]
	keys := slices.Sorted(maps.Keys(fields))
	taken := w.containerImage(parent, fields, s)
	if taken == nil {
		taken = w.imageFields(parent, keys, fields, off, s)
	}
	for _, key := range keys {
		if taken[key] || slices.Contains(imagelessKeys, key) || s.policy && slices.Contains(patternKeys, key) {
			continue
		}
		inner := s.under(key)
		inner.off = s.off || off.covers(key)
		w.enter(step(key))
		if _, isText := fields[key].(string); isText && isImageList(parent) {
			w.value(parent, fields[key], inner)
		} else {
			w.value(key, fields[key], inner)
		}
		w.leave()
	}
}

func (w *walker) list(key string, items []any, s scope) {
	// A list of name and value pairs is read as one map, so that X_IMAGE is joined with X_IMAGE_TAG.
	variables := kube.Fields{}
	flag := ""
	for i, item := range items {
		pair, _ := item.(kube.Fields)
		if name, ok := pair["name"].(string); ok && len(pair) == 2 && pair["value"] != nil && variables[name] == nil {
			variables[name] = pair["value"]
			continue
		}
		w.enter("[" + strconv.Itoa(i) + "]")
		if _, isText := item.(string); isText && flag != "" && !isImageList(key) {
			w.value(flag, item, s)
		} else {
			w.value(key, item, s)
		}
		w.leave()
		flag, _ = item.(string)
		if !isFlag(flag) {
			flag = ""
		}
	}
	if len(variables) > 0 {
		// A variable named ENABLED says nothing about the others.
		off := switchesIn(variables)
		delete(off, "")
		w.pairs("", variables, off, s)
	}
}

func (w *walker) enter(step string) { w.path = append(w.path, step) }
func (w *walker) leave()            { w.path = w.path[:len(w.path)-1] }

// step truncates a long key, which would otherwise be repeated for every image below it.
func step(key string) string { return "." + clip(key) }

func clip(name string) string {
	if len(name) > maxName {
		return strings.ToValidUTF8(name[:maxName], "") + "..."
	}
	return name
}

// field returns the path of the current value. It stops at a Secret's entry, because even the keys inside are secret.
func (w *walker) field(s scope) string {
	path := w.path
	if s.secret > 0 {
		path = path[:min(s.secret, len(path))]
	}
	field := strings.ReplaceAll(strings.Join(path, ""), "> .", "> ")
	return strings.TrimSuffix(strings.TrimPrefix(field, "."), " > ")
}

func (w *walker) add(found Found, s scope) {
	found.Object, found.Field = w.object, w.field(s)
	w.found = append(w.found, found)
}

func (w *walker) fail(s scope, format string, args ...any) {
	w.problems = append(w.problems, w.errorf("%s: %s", w.field(s), fmt.Sprintf(format, args...)))
}

func (w *walker) errorf(format string, args ...any) error {
	return failure.Input.Errorf("%s: %s: %s", w.origin, w.object, fmt.Sprintf(format, args...))
}
