package discover

import (
	"maps"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/format/kube"
)

// variableUse matches $(NAME), and the $$ that escapes it.
var variableUse = regexp.MustCompile(`\$\$|\$\([-.\w]+\)`)

// variables holds those of a container's environment variables that are short enough to be part of a reference.
type variables map[string]string

// withVariables returns a container with $(NAME) expanded in its env, command and args, as the kubelet does it.
func withVariables(container kube.Fields) kube.Fields {
	env, _ := container["env"].([]any)
	if len(env) == 0 {
		return container
	}
	known, env := variables{}, slices.Clone(env)
	for i, item := range env {
		pair, _ := item.(kube.Fields)
		name, _ := pair["name"].(string)
		value, isText := pair["value"].(string)
		delete(known, name)
		if !isText {
			continue
		}
		value = known.expand(value)
		env[i] = kube.Fields{"name": name, "value": value}
		if len(value) <= maxReference {
			known[name] = value
		}
	}
	container = maps.Clone(container)
	container["env"] = env
	for _, key := range []string{"command", "args"} {
		if words, isList := container[key].([]any); isList {
			container[key] = known.expandAll(words)
		}
	}
	return container
}

func (v variables) expandAll(words []any) []any {
	words = slices.Clone(words)
	for i, word := range words {
		if text, isText := word.(string); isText {
			words[i] = v.expand(text)
		}
	}
	return words
}

// expand lets text grow by one reference at most, so that variables made of variables cannot multiply.
func (v variables) expand(text string) string {
	room := maxReference
	return variableUse.ReplaceAllStringFunc(text, func(use string) string {
		if use == "$$" {
			return use
		}
		value, known := v[use[2:len(use)-1]]
		if !known || len(value)-len(use) > room {
			return use
		}
		room -= len(value) - len(use)
		return value
	})
}
