package profile_test

import (
	"fmt"
	"strings"
	"testing"
)

// registryProfile gives each of keys TLS settings, or a login if it starts with "auth ".
func registryProfile(config, mirrors string, keys ...string) string {
	var configs []string
	for _, key := range keys {
		settings := "{tls: {insecure_skip_verify: true}}"
		if host, ok := strings.CutPrefix(key, "auth "); ok {
			key, settings = host, "{auth: {username: me}}"
		}
		configs = append(configs, fmt.Sprintf("%q: %s", key, settings))
	}
	return fmt.Sprintf("%srke2: {version: 1.34.3, config: {%s}, registries: {mirrors: {%s}, configs: {%s}}}\n", head, config, mirrors, strings.Join(configs, ", "))
}

func TestRegistrySettingsThatReachTheMirrorAreTaken(t *testing.T) {
	const noFallback = "disable-default-registry-endpoint: true"
	for name, c := range map[string]struct {
		config, mirrors, keys, warning string
	}{
		"both":                     {mirrors: "r.test: {endpoint: 'https://m.test'}", keys: "r.test,m.test"},
		"logins for both":          {mirrors: "r.test: {endpoint: 'https://m.test'}", keys: "auth r.test,auth m.test"},
		"both, with ports":         {mirrors: "'r.test:5000': {endpoint: 'm.test:5001/v2/r'}", keys: "r.test:5000,m.test:5001"},
		"two ports of one host":    {mirrors: "r.test: {endpoint: 'https://m.test:5000'}", keys: "m.test,m.test:5000"},
		"another port":             {mirrors: "r.test: {endpoint: 'https://m.test:5000'}", keys: "m.test:5001"},
		"IPv6":                     {mirrors: "r.test: {endpoint: 'https://[2001:db8::1]:5000'}", keys: "r.test,[2001:db8::1]:5000"},
		"one of two endpoints":     {mirrors: "r.test: {endpoint: ['https://a.test', 'https://b.test']}", keys: "r.test,b.test"},
		"its own endpoint":         {mirrors: "r.test: {endpoint: ['https://m.test', 'https://r.test']}", keys: "r.test"},
		"a mirror of a mirror":     {mirrors: "docker.io: {endpoint: 'https://r.test'}, r.test: {endpoint: 'https://m.test'}", keys: "r.test"},
		"a mirror with plain HTTP": {mirrors: "r.test: {endpoint: 'http://m.test:5000'}", keys: "r.test"},
		"a mirror on the node":     {mirrors: "r.test: {endpoint: 'localhost:5000'}", keys: "r.test"},
		"no endpoint":              {mirrors: "r.test: {}", keys: "r.test"},
		"Docker Hub's API":         {mirrors: "docker.io: {endpoint: 'https://m.test'}", keys: "auth registry-1.docker.io,m.test"},
		"Docker Hub as a mirror":   {mirrors: "docker.io: {endpoint: ['https://m.test', 'https://registry-1.docker.io']}", keys: "docker.io"},
		"both, with wildcards":     {mirrors: "'*': {endpoint: 'https://m.test'}", keys: "*,m.test"},
		"a registry beside *":      {mirrors: "'*': {endpoint: 'https://m.test'}", keys: "site.test"},
		"* and plain HTTP":         {mirrors: "r.test: {endpoint: 'http://m.test'}", keys: "*"},
		"* and no mirror":          {keys: "*"},
		"no fallback":              {config: noFallback, mirrors: "r.test: {endpoint: 'https://m.test'}", keys: "m.test"},

		"a fallback that stays": {config: noFallback, mirrors: "r.test: {endpoint: 'https://m.test'}", keys: "r.test,m.test", warning: "keeps r.test as a fallback"},
	} {
		t.Run(name, func(t *testing.T) {
			keys := strings.Split(c.keys, ",")
			p, warnings, err := load(t, registryProfile(c.config, c.mirrors, keys...))
			if err != nil {
				t.Fatal(err)
			}
			if got := p.RKE2.Registries.Configs; len(got) != len(keys) {
				t.Errorf("kept %v, want %v", got, keys)
			}
			if (len(warnings) == 0) != (c.warning == "") || !strings.Contains(fmt.Sprint(warnings), c.warning) {
				t.Errorf("got the warnings %v, want %q", warnings, c.warning)
			}
		})
	}
}

func TestRegistrySettingsThatMissTheMirrorAreRefusedUnlessWaived(t *testing.T) {
	for name, c := range map[string]struct{ mirrors, key, meant string }{
		"the registry's name":  {"r.test: {endpoint: 'https://m.test'}", "r.test", "m.test"},
		"a login":              {"r.test: {endpoint: 'http://m.test:5000'}", "auth r.test", "m.test:5000"},
		"several endpoints":    {"r.test: {endpoint: ['http://a.test', 'https://b.test', 'https://c.test']}", "r.test", "b.test"},
		"Docker Hub's API":     {"docker.io: {endpoint: 'https://m.test'}", "registry-1.docker.io", "m.test"},
		"Docker Hub's index":   {"docker.io: {endpoint: 'https://m.test'}", "index.docker.io", "m.test"},
		"wildcards":            {"'*': {endpoint: 'https://m.test'}", "*", "m.test"},
		"* and a named mirror": {"r.test: {endpoint: 'https://m.test'}", "*", "m.test"},
		"no port":              {"r.test: {endpoint: 'https://m.test:5000'}", "m.test", "m.test:5000"},
		"no default port":      {"r.test: {endpoint: 'https://m.test:443'}", "m.test", "m.test:443"},
		"an added port":        {"r.test: {endpoint: 'https://m.test'}", "m.test:443", "m.test"},
		"IPv6 with no port":    {"r.test: {endpoint: 'https://[2001:db8::1]:5000'}", "[2001:db8::1]", "[2001:db8::1]:5000"},
		"capitals":             {"r.test: {endpoint: 'https://M.test'}", "m.test", "M.test"},
		"the endpoint's path":  {"r.test: {endpoint: 'https://m.test/v2/r'}", "m.test/v2/r", "m.test"},
		"its own name, a port": {"r.test: {endpoint: 'https://r.test:5000'}", "r.test", "r.test:5000"},
	} {
		t.Run(name, func(t *testing.T) {
			text, waiver := registryProfile("", c.mirrors, c.key), "setting/registries/"+strings.TrimPrefix(c.key, "auth ")
			_, _, err := load(t, text)
			if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("write %q", c.meant)) || !strings.Contains(err.Error(), waiver) {
				t.Errorf("got %v, want the key %s and the waiver %s", err, c.meant, waiver)
			}
			mustLoad(t, text+"waive:\n  - "+waiver)
			mustLoad(t, registryProfile("", c.mirrors, c.meant))
			mustLoad(t, registryProfile("", c.mirrors, c.key, c.meant))
		})
	}
}

func TestSettingsThatMakeDockerHubBypassTheMirrorAreRefusedUnlessWaived(t *testing.T) {
	for _, c := range []struct {
		endpoint string
		keys     []string
	}{
		{"https://m.test", []string{"docker.io"}},
		{"https://m.test", []string{"docker.io", "m.test"}},
		{"http://m.test", []string{"docker.io"}},
	} {
		mirror := fmt.Sprintf("{endpoint: %q}", c.endpoint)
		text := registryProfile("", "'*': "+mirror, c.keys...)
		_, _, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), `write "m.test"`) || !strings.Contains(err.Error(), "add docker.io to mirrors") {
			t.Errorf("%v: got %v, want both remedies", c, err)
		}
		mustLoad(t, text+"waive: [setting/registries/docker.io]")
		mustLoad(t, registryProfile("", "'*': "+mirror, "m.test"))
		mustLoad(t, registryProfile("", "'*': "+mirror+", docker.io: "+mirror, "docker.io", "m.test"))
	}
}
