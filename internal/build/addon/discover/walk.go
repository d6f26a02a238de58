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
	path     []string
	budget   *int
	found    []Found
	problems []error
}

// scope describes where in an object a value is.
type scope struct {
	// depth counts the strings and encodings that were opened to reach it.
	depth int
	// secret is the length of the path to the enclosing entry of a Secret, or 0 outside a Secret.
	secret int
	// workload is set in a built-in kind such as a Deployment, whose images no operator fills in later.
	workload bool
	// machines is set in APIs for hosts and virtual machines, where "image" usually means a disk image.
	machines bool
	// policy is set in a Kyverno policy, where images in match patterns do not count.
	policy bool
	values bool // set in Helm values
}

var (
	workloadGroups = []string{"", "apps", "batch"}
	// These groups and keys hold only schemas, patterns and the names of other things.
	imagelessGroups = []string{
		"apiextensions.k8s.io", "admissionregistration.k8s.io", "rbac.authorization.k8s.io", "policy.sigstore.dev",
		"constraints.gatekeeper.sh", "templates.gatekeeper.sh", "policies.kubewarden.io", "policies.kyverno.io",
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
	keys := slices.Sorted(maps.Keys(fields))
	taken := w.containerImage(parent, fields, s)
	if taken == nil {
		taken = w.imageFields(parent, keys, fields, s)
	}
	for _, key := range keys {
		if taken[key] || slices.Contains(imagelessKeys, key) || s.policy && slices.Contains(patternKeys, key) {
			continue
		}
		inner := s
		inner.values = s.values || key == "valuesContent" || key == "values"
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
		if flag != "" {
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
		w.fields("", variables, s)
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
	found.Guessed = found.Guessed || s.values
	w.found = append(w.found, found)
}

func (w *walker) fail(s scope, format string, args ...any) {
	w.problems = append(w.problems, w.errorf("%s: %s", w.field(s), fmt.Sprintf(format, args...)))
}

func (w *walker) errorf(format string, args ...any) error {
	return failure.Input.Errorf("%s: %s: %s", w.origin, w.object, fmt.Sprintf(format, args...))
}
