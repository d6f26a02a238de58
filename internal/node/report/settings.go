package report

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/scrub"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// settings is RKE2's configuration and registries.yaml, split into what a report may show and what it may not.
type settings struct {
	// shown is each file without its comments and secret values.
	shown    strings.Builder
	failures []error
	secrets  []string
	// files are the configuration files that were tried. The other two lists are the paths that those files name.
	files, tokenFiles, registryFiles []string
}

func (c *collector) configuration(context.Context) ([]File, error) {
	s := c.readSettings()
	return []File{{"config.txt", s.shown.String()}}, errors.Join(s.failures...)
}

func (c *collector) readSettings() *settings {
	s := &settings{registryFiles: []string{rke2.RegistriesFile}}
	configs, err := host.ConfigFiles(c.Host)
	s.failures = append(s.failures, err)
	for _, name := range configs {
		c.readSettingsFile(s, name, s.censorSetting)
	}
	slices.Sort(s.registryFiles)
	for _, name := range slices.Compact(s.registryFiles) {
		c.readSettingsFile(s, name, s.censorRegistries)
	}
	return s
}

func (c *collector) readSettingsFile(s *settings, name string, censor func(key string, value any) any) {
	s.files = append(s.files, name)
	text, err := c.readTail(name, maxFile)
	if rootdir.Absent(err) {
		return
	} else if err != nil {
		s.failures = append(s.failures, err)
		return
	}
	// The parser's error is left out too, since it may quote a value.
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode && document.Content[0].Value != "" {
		s.failures = append(s.failures, fmt.Errorf("%s is not a YAML map, so its secrets cannot be told from the rest", name))
		return
	}
	fmt.Fprintf(&s.shown, "--- # %s\n", name)
	for _, mapping := range document.Content {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			key := mapping.Content[i].Value
			shown := censor(key, plainValue(mapping.Content[i+1], true))
			if slices.Contains(c.secrets.supplied, text) {
				shown = removed
			}
			// Maps, lists and text can always be marshalled.
			entry, _ := yaml.Marshal(map[string]any{key: shown})
			s.shown.Write(entry)
		}
	}
}

// plainValue converts YAML to maps, lists and strings, without its comments. It does not follow an alias inside another
// alias, because those can expand exponentially.
func plainValue(node *yaml.Node, followAliases bool) any {
	switch node.Kind {
	case yaml.AliasNode:
		if followAliases {
			return plainValue(node.Alias, false)
		}
		return ""
	case yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, plainValue(item, followAliases))
		}
		return items
	case yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			fields[node.Content[i].Value] = plainValue(node.Content[i+1], followAliases)
		}
		return fields
	}
	return node.Value
}

// eachText replaces each string in a decoded value, in place, with the result of change.
func eachText(value any, change func(string) string) any {
	switch part := value.(type) {
	case string:
		return change(part)
	case []any:
		for i, item := range part {
			part[i] = eachText(item, change)
		}
	case map[string]any:
		for key, item := range part {
			part[key] = eachText(item, change)
		}
	}
	return value
}

func (s *settings) withhold(secret string) string {
	s.secrets = append(s.secrets, secret)
	return removed
}

var secretName = regexp.MustCompile(`(?i)` + scrub.SecretWord + `$`)

func (s *settings) censorSetting(key string, value any) any {
	key = strings.TrimSuffix(key, "+")
	return eachText(value, func(text string) string {
		name, assigned, _ := strings.Cut(text, "=")
		switch {
		case slices.Contains(rke2.SecretKeys(), key), key == "etcd-s3-access-key":
			return s.withhold(text)
		case key == "token-file", key == "agent-token-file":
			s.tokenFiles = append(s.tokenFiles, text)
		case key == "private-registry":
			s.registryFiles = append(s.registryFiles, text)
		case secretName.MatchString(name) && assigned != "":
			return name + "=" + s.withhold(assigned)
		case strings.HasSuffix(key, "-extra-env"):
			return name + "=" + removed
		case !slices.Contains(rke2.KnownKeys(), key):
			// An unknown key may be a misspelt secret, or a secret of a newer RKE2 release.
			return removed
		}
		return text
	})
}

// censorRegistries shows the mirrors and each registry's TLS settings, and nothing else.
func (s *settings) censorRegistries(key string, value any) any {
	if key == "mirrors" {
		return value
	}
	registries, ok := value.(map[string]any)
	if !ok {
		return removed
	}
	for name, registry := range registries {
		fields, ok := registry.(map[string]any)
		if !ok {
			registries[name] = removed
		}
		for field, content := range fields {
			if field != "tls" {
				s.learnLogin(field, content)
				fields[field] = removed
			}
		}
	}
	return registries
}

// learnLogin treats every value as a secret except the username, which is often an ordinary word.
func (s *settings) learnLogin(field string, content any) {
	switch part := content.(type) {
	case map[string]any:
		for field, content := range part {
			s.learnLogin(field, content)
		}
	case string:
		if field != "username" {
			s.withhold(part)
		}
		if login, err := base64.StdEncoding.DecodeString(part); field == "auth" && err == nil {
			_, password, _ := strings.Cut(string(login), ":")
			s.withhold(password)
		}
	}
}
