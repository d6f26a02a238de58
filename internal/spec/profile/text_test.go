package profile_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

// verbatim has each key whose text reaches a file of lines, a unit, a .repo file or a path, with no quoting there.
var verbatim = []struct {
	text string
	read func(*profile.Profile) string
}{
	{"name: %s", func(p *profile.Profile) string { return p.Name }},
	{"addons: {name: %s, builtin: local-path}", func(p *profile.Profile) string { return p.Addons[0].Name }},
	{"addons: {name: a, namespace: %s, builtin: local-path}", func(p *profile.Profile) string { return p.Addons[0].Namespace }},
	{"cluster: {server: %s}", func(p *profile.Profile) string { return p.Cluster.Server }},
	{"cluster: {nodes: {name: %s}}", func(p *profile.Profile) string { return p.Cluster.Nodes[0].Name }},
	{"cluster: {nodes: {name: a, mac: %s}}", func(p *profile.Profile) string { return p.Cluster.Nodes[0].MAC }},
	{"cluster: {nodes: {name: a, address: %s}}", func(p *profile.Profile) string { return p.Cluster.Nodes[0].Address.Addr().String() }},
	{"cluster: {nodes: {name: a, gateway: %s}}", func(p *profile.Profile) string { return p.Cluster.Nodes[0].Gateway.String() }},
	{"files: {path: /a, content: a, owner: %s}", func(p *profile.Profile) string { return p.Files[0].Owner }},
	{"os: {modules: %s}", func(p *profile.Profile) string { return p.OS.Modules[0] }},
	{"os: {dns: %s}", func(p *profile.Profile) string { return p.OS.DNS[0].String() }},
	{"os: {timeServers: %s}", func(p *profile.Profile) string { return p.OS.TimeServers[0] }},
	{"os: {users: {name: %s}}", func(p *profile.Profile) string { return p.OS.Users[0].Name }},
	{"os: {users: {name: a, groups: %s}}", func(p *profile.Profile) string { return p.OS.Users[0].Groups[0] }},
	{"network: {provider: flannel, autodetection: can-reach=%s}", func(p *profile.Profile) string {
		return strings.Replace(strings.TrimPrefix(p.Network.Autodetection, "can-reach="), "%", ":", 1)
	}},
	{"rke2: {install: rpm}\nrpm: {os: el9, repos: {name: %s, url: 'https://a', key: p.yaml}}", func(p *profile.Profile) string { return p.RPM.Repos[0].Name }},
}

func FuzzVerbatimTextIsOneWord(f *testing.F) {
	if testing.Short() {
		f.Skip("loads a profile for each of 160 seeds")
	}
	word := regexp.MustCompile(`^([\w:][\w.:-]*)?$`)
	for i := range verbatim {
		for _, seed := range []string{"a", "192.0.2.1", "a\nb=c", "a b", "a%n", "$a", "a]", "-a", "../a", "2001:db8::1%a\nb"} {
			f.Add(uint8(i), seed)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		key := verbatim[int(which)%len(verbatim)]
		// What stands before the text is quoted with it.
		before, rest, _ := strings.Cut(key.text, "%s")
		start := strings.LastIndexByte(before, ' ') + 1
		p, _, err := load(t, "extends: base.yaml\n"+before[:start]+strconv.Quote(before[start:]+text)+rest, "base.yaml", minimal)
		if err == nil && !word.MatchString(key.read(p)) {
			t.Errorf("%s takes %q", key.text, key.read(p))
		}
	})
}
