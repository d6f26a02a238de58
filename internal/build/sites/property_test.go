package sites_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// dice writes the parts of profiles and sites, from few enough choices that the two often meet.
type dice struct{ *rand.Rand }

func (d dice) one(choices ...string) string { return choices[d.IntN(len(choices))] }

// some returns a map with about half of the entries, which are given as key and value.
func (d dice) some(entries ...string) string {
	var chosen []string
	for i := 0; i < len(entries); i += 2 {
		if d.IntN(2) == 0 {
			chosen = append(chosen, entries[i]+": "+entries[i+1])
		}
	}
	return "{" + strings.Join(chosen, ", ") + "}"
}

func (d dice) value(depth int) string {
	if depth > 0 && d.IntN(3) > 0 {
		return d.some("a", d.value(depth-1), "b", d.value(depth-1), "'yes'", d.value(depth-1))
	}
	return d.one("1", "9007199254740993", "0.5", "1.30", "5e3", "true", "null", "'no'", "'010'", "''", "[]", "[1, {a: null}, 2.50]", `"two\nlines\n"`, `"{{ . }} <&> é"`)
}

func (d dice) settings() string {
	config := d.some("tls-san", d.one("[a.test]", "[b.test, c.test]", "null"), "node-label", d.one("[a=b]", "c=d", "null"),
		"etcd-snapshot-retention", d.one("5", "9", "null"), "kubelet-arg+", d.one("[v=2]", "[v=4]"), "disable", d.one("[rke2-metrics-server]", "null"))
	mirrors := d.some("a.test", d.one("{endpoint: ['https://one.test']}", "{endpoint: ['https://two.test']}", "null"), "b.test", "{endpoint: ['https://one.test']}")
	return "config: " + config + d.one("", "", ", role: agent", ", role: server") + d.one("", ", registries: {mirrors: "+mirrors+"}")
}

func (d dice) network() string {
	return d.some("mtu", d.one("1400", "1300", "null"), "podCIDR", d.one("10.50.0.0/16", "10.60.0.0/16"), "serviceCIDR", "10.70.0.0/16", "values", d.some("a", d.value(1)))
}

func (d dice) labels() string { return d.some("a", d.one("x", "z", "null"), "b", d.one("x", "z")) }

func (d dice) addons(chart string) string {
	return fmt.Sprintf("addons: [{name: app%s, values: %s}]\n", chart, d.some("free", d.value(3), "other", d.value(1), "sidecar", d.one("{enabled: true}", "{enabled: false}")))
}

func (d dice) profile(version, network string) string {
	return fmt.Sprintf("rke2: {version: %s, %s}\nnetwork: %s\ncluster: {labels: %s}\n", version, d.settings(), network, d.labels()) + d.addons(", chart: ./app") +
		"files: [{path: /etc/facts, template: true, content: '{{ .Server }} {{ .PodCIDR }} {{ len .Nodes }}'}]\n" +
		d.one("", "", "secrets: [{name: login, path: /etc/rancher/rke2/registries.yaml}]\n", "secrets: [{name: login, role: agent, path: /etc/rancher/rke2/registries.yaml}]\n")
}

func (d dice) site() string {
	return fmt.Sprintf("rke2: {%s}\ncluster: {server: 10.1.0.10, nodes: [{name: a, role: server, address: 10.1.0.1/24}], labels: %s}\n", d.settings(), d.labels()) +
		d.one("", "network: "+d.network()+"\n") + d.addons("")
}

// sameAsMerged fails unless a node with the site file gets what a profile that extends the profile by the site gives.
func (f *fleet) sameAsMerged(b built, file *site.File, profile, siteText string) {
	f.t.Helper()
	f.Write("base.yaml", "apiVersion: bundler/v1\n"+profile)
	f.SetProfile("extends: [base.yaml]\n" + siteText)
	merged := f.run(build.Request{Dir: f.t.TempDir()})
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		config, got, err := b.node(file, role)
		f.Must(err)
		wanted, want, _ := merged.node(nil, role)
		for path, text := range got {
			// A site file cannot remove a file, and leaves it without content.
			if _, has := want[path]; !has && (text == "" || strings.HasPrefix(text, "# This site")) {
				delete(got, path)
			}
		}
		got["inventory"], want["inventory"] = string(ocitest.Must(json.Marshal(config.Cluster))), string(ocitest.Must(json.Marshal(wanted.Cluster)))
		got["role"], want["role"] = string(config.RKE2.Role), string(wanted.RKE2.Role)
		if reflect.DeepEqual(got, want) {
			continue
		}
		for path := range want {
			if got[path] != want[path] {
				f.t.Errorf("the %s's %s is:\n%.600s\nwant:\n%.600s", role, path, got[path], want[path])
			}
		}
		f.t.Fatalf("the %s has %d files, and wants %d, with the profile:\n%s\nand the site:\n%s", role, len(got), len(want), profile, siteText)
	}
}

func TestANodeGetsWhatTheMergedProfileGivesEvenAfterTheProfileChanges(t *testing.T) {
	t.Parallel()
	seeds := uint64(24)
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := dice{rand.New(rand.NewPCG(seed, 16))}
			network := d.network()
			first, siteText := d.profile("v1.34.3+rke2r1", network), d.site()
			second := d.profile(d.one("v1.34.3+rke2r1", "v1.35.7+rke2r1"), d.one(network, d.network()))
			f := newFleet(t, first+withSites)
			f.Must(f.Upstream.Release(upstream.Release{Tag: "v1.35.7+rke2r1"}))
			f.site("berlin", siteText)
			before := f.build()
			f.SetProfile(second + withSites)
			after := f.build()
			old, renewed := before.sites["berlin"], after.sites["berlin"]
			f.sameAsMerged(before, old, first, siteText)
			if err := old.Suits(after.config); err == nil {
				renewed = old
			} else if reflect.DeepEqual(old.Sections, renewed.Sections) {
				t.Errorf("no section has changed, but: %v", err)
			}
			f.sameAsMerged(after, renewed, second, siteText)
		})
	}
}
