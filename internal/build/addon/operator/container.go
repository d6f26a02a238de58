package operator

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// maxText limits a setting or a field. A longer one cannot be part of an image's name, and counts as unknown.
const maxText = 4096

var (
	workloadKinds = []string{"apps/Deployment", "apps/StatefulSet", "apps/DaemonSet"}
	variableUse   = regexp.MustCompile(`\$\$|\$\([^()]+\)`)
	// releaseTag matches the tag of a release, which may name a base system but not a candidate or a development build.
	releaseTag = regexp.MustCompile(`^v?(\d+\.\d+\.\d+)(?:-(?:ubi\d*|distroless|fips|amd64|arm64))*$`)
)

// container is one container of a workload. The zero value stands for an operator that is in no add-on.
type container struct {
	cluster   *cluster
	namespace string
	image     string
	ref       imageref.Reference
	pod, spec kube.Fields
	// variables holds the env list. Those from envFrom are looked up when they are asked for.
	variables map[string]string
	files     map[string]kube.Fields
}

func containersOf(workload Resource, c *cluster) []*container {
	if !slices.Contains(workloadKinds, kindOf(workload.Object)) {
		return nil
	}
	pod, _ := workload.Get("spec", "template", "spec").(kube.Fields)
	var all []*container
	for _, spec := range objectsIn(pod["containers"]) {
		ref, err := imageref.Parse(spec.Text("image"))
		if err != nil {
			continue
		}
		running := &container{
			cluster: c, namespace: workload.In, image: spec.Text("image"), ref: ref, pod: pod, spec: spec.Fields,
			variables: map[string]string{}, files: map[string]kube.Fields{},
		}
		for _, variable := range objectsIn(spec.Get("env")) {
			running.define(variable)
		}
		all = append(all, running)
	}
	return all
}

// objectsIn returns the maps in a list.
func objectsIn(list any) []kube.Object {
	items, _ := list.([]any)
	var objects []kube.Object
	for _, item := range items {
		if fields, ok := item.(kube.Fields); ok {
			objects = append(objects, kube.Object{Fields: fields})
		}
	}
	return objects
}

// define adds an entry of the env list, as the kubelet does.
func (c *container) define(variable kube.Object) {
	name := variable.Text("name")
	if variable.Get("valueFrom") == nil {
		c.variables[name] = c.expand(variable.Text("value"))
		return
	}
	kind, source := "ConfigMap", variable.Get("valueFrom", "configMapKeyRef")
	if source == nil {
		kind, source = "Secret", variable.Get("valueFrom", "secretKeyRef")
	}
	fields, _ := source.(kube.Fields)
	ref := kube.Object{Fields: fields}
	value, found := c.cluster.find(kind, c.namespace, ref.Text("name")).Entry(ref.Text("key"))
	switch {
	case found:
		c.variables[name] = value
	case ref.Get("optional") != true:
		c.variables[name] = unknown
	}
}

// env returns a variable. An envFrom source that is in no add-on is taken to say nothing about images.
func (c *container) env(name string) (value string, found bool) {
	if value, found := c.variables[name]; found {
		return value, true
	}
	for _, source := range slices.Backward(objectsIn(c.spec["envFrom"])) {
		kind, sourceName := "ConfigMap", source.Text("configMapRef", "name")
		if sourceName == "" {
			kind, sourceName = "Secret", source.Text("secretRef", "name")
		}
		key, prefixed := strings.CutPrefix(name, source.Text("prefix"))
		value, found := c.cluster.find(kind, c.namespace, sourceName).Entry(key)
		if prefixed && found {
			return value, true
		}
	}
	return "", false
}

// expand replaces $(NAME) as the kubelet does.
func (c *container) expand(text string) string {
	return textOf(variableUse.ReplaceAllStringFunc(textOf(text), func(use string) string {
		if use == "$$" {
			return "$"
		}
		if value, found := c.env(use[2 : len(use)-1]); found {
			return textOf(value)
		}
		return use
	}))
}

// flag returns the last value of an option, written as --name=value or --name value, with one dash or two.
func (c *container) flag(name string) string {
	command, _ := c.spec["command"].([]any)
	args, _ := c.spec["args"].([]any)
	words := slices.Concat(command, args)
	for i, word := range slices.Backward(words) {
		text, _ := word.(string)
		option, value, assigned := strings.Cut(text, "=")
		switch {
		case option != "-"+name && option != "--"+name:
		case assigned:
			return c.expand(value)
		case i+1 < len(words) && !strings.HasPrefix(textOf(words[i+1]), "-"):
			return c.expand(textOf(words[i+1]))
		default:
			return "true"
		}
	}
	return ""
}

// file returns the YAML document that the pod mounts from a ConfigMap under this name, or nil.
func (c *container) file(name string) kube.Fields {
	fields, read := c.files[name]
	if read || c.files == nil {
		return fields
	}
	for _, volume := range objectsIn(c.pod["volumes"]) {
		text, _ := c.cluster.find("ConfigMap", c.namespace, volume.Text("configMap", "name")).Entry(name)
		// The operator itself refuses to start with a file that it cannot read.
		if documents, _ := kube.Documents(name, []byte(text)); len(documents) > 0 {
			fields, _ = documents[0].Value.(kube.Fields)
		}
	}
	c.files[name] = fields
	return fields
}

// releaseOf returns the x.y.z that a tag stands for, or "".
func releaseOf(tag string) string {
	if match := releaseTag.FindStringSubmatch(tag); match != nil {
		return match[1]
	}
	return ""
}
