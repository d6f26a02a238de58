package profile_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	siteHead = "apiVersion: bundler/site/v1\n"
	berlin   = siteHead + "name: berlin\n"
	fleet    = head + `sites: [sites/]
rke2:
  version: 1.34.3
  config: {profile: cis, tls-san: [all.example.com], debug: true}
network: {provider: calico, podCIDR: 10.50.0.0/16}
cluster: {labels: {tier: edge, old: "1"}}
addons:
  - {name: app, chart: "oci://registry.example.com/app", valuesFiles: [app.yaml], values: {replicas: 1, db: {host: a, port: 1}}}
  - {name: plain, manifests: ["https://example.com/plain.yaml"]}
  - {name: storage, builtin: local-path}
  - {name: gone, state: absent}
  - {name: off, enabled: false, chart: "oci://registry.example.com/off"}
`
)

type files = map[string]string

// loadFleet writes p.yaml, which is fleet unless given, and the other files into a new directory.
func loadFleet(t testing.TB, written files) (*profile.Profile, error) {
	t.Helper()
	dir, all := t.TempDir(), files{"p.yaml": fleet, "app.yaml": "fromFile: 1\nsize: small\n"}
	maps.Copy(all, written)
	for name, text := range all {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	p, _, err := profile.Load(filepath.Join(dir, "p.yaml"))
	return p, err
}

func sitesOf(t testing.TB, written files) (sites []*profile.Site, _ error) {
	t.Helper()
	p, failed := loadFleet(t, written)
	if failed != nil {
		return nil, failed
	}
	for s, err := range p.Sites() {
		if failed = errors.Join(failed, err); err == nil {
			sites = append(sites, s)
		}
	}
	return sites, failed
}

func onlySite(t *testing.T, written files) *profile.Site {
	t.Helper()
	sites, err := sitesOf(t, written)
	if err != nil || len(sites) != 1 {
		t.Fatalf("got %d sites and %v", len(sites), err)
	}
	return sites[0]
}

func TestASiteIsLaidOverItsProfile(t *testing.T) {
	t.Parallel()
	s := onlySite(t, files{"sites/b.yaml": siteHead + `name: Berlin
x-net: &net 10.1.0.10/24
cluster: {labels: {site: berlin, tier: edge, old: null}, nodes: [{name: a, address: *net, bootstrap: true}, {name: b}]}
rke2: {role: agent, config: {tls-san+: [berlin.example.com], debug: null, cluster-cidr: 10.60.0.0/16, bogus-setting: 1}}
waive: [secret/x]
`})
	p := s.Profile
	for _, c := range [][2]any{
		{s.Name, "berlin"}, {p.Name, "edge"}, {p.HasSites(), false}, {p.Cluster.Server, "10.1.0.10"}, {p.Cluster.Nodes[1].Role, rke2.Agent},
		{p.Cluster.Labels, map[string]string{"site": "berlin", "tier": "edge"}}, {s.Labels, p.Cluster.Labels}, {s.UnsetLabels, []string{"old"}},
		{slices.Sorted(maps.Keys(p.RKE2.Config)), []string{"bogus-setting", "profile", "tls-san", "tls-san+"}},
		{slices.Sorted(maps.Keys(s.Config)), []string{"bogus-setting", "cluster-cidr", "tls-san+"}}, {s.UnsetConfig, []string{"debug"}},
		{profile.JoinCIDRs(p.Network.PodCIDR), "10.60.0.0/16"}, {p.Network.Provider, rke2.Calico},
		{[]bool{s.SetsRole, s.SetsNetwork, s.SetsRegistries}, []bool{true, true, false}},
		{p.Waives(profile.Finding{Name: "secret/x"}), true}, {len(s.Warnings), 1},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestASitesValuesGoOnTopOfAllTheProfiles(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"{name: app}":               "{fromFile: 1, size: small, replicas: 1, db: {host: a, port: 1}}",
		"{name: app, values: null}": "{fromFile: 1, size: small, replicas: 1, db: {host: a, port: 1}}",
		"{name: app, valuesFiles: null, values: {db: {}}}":        "{fromFile: 1, size: small, replicas: 1, db: {host: a, port: 1}}",
		"{name: app, values: {db: {host: null}, size: null}}":     "{fromFile: 1, size: null, replicas: 1, db: {host: null, port: 1}}",
		"{name: app, valuesFiles: [v.yaml]}":                      "{fromFile: 1, size: small, replicas: 3, db: {host: b, port: 1}}",
		"{name: app, valuesFiles: [v.yaml], values: {db: other}}": "{fromFile: 1, size: small, replicas: 3, db: other}",
	} {
		p, err := loadFleet(t, files{"sites/b.yaml": berlin + "addons: [" + entry + "]", "sites/v.yaml": "replicas: 3\ndb: {host: b}", "sites/z.yaml": siteHead + "name: z\naddons: [{name: app, valuesFiles: v.yaml}]"})
		if err != nil {
			t.Fatal(err)
		}
		before := meaning(t, p)
		for s, err := range p.Sites() {
			if err != nil {
				t.Fatal(err)
			}
			got := s.Profile.Addons[0].Chart.Values
			if onNode := kube.MergeValues(p.Addons[0].Chart.Values, s.Values["app"]); !reflect.DeepEqual(got, onNode) {
				t.Errorf("%s: the build has %v, and a node %v", entry, got, onNode)
			}
			var wanted profile.Values
			if err := yaml.Unmarshal([]byte(want), &wanted); err != nil || s.Name == "berlin" && fmt.Sprint(got) != fmt.Sprint(wanted) {
				t.Errorf("%s: got %v, want %v (%v)", entry, got, wanted, err)
			}
		}
		if meaning(t, p) != before {
			t.Errorf("%s: reading the sites changed the profile", entry)
		}
	}
}

func TestASiteKeepsWhatItsSharedFilesSet(t *testing.T) {
	t.Parallel()
	s := onlySite(t, files{
		"sites/b.yaml":           "name: berlin\nextends: regions/eu.yaml\nwaive: [b]\naddons: [{name: app, valuesFiles: [b.values.yaml]}]",
		"sites/b.values.yaml":    "name: not-a-site\nreplicas: 3",
		"sites/regions/eu.yaml":  siteHead + "waive: [a]\nrke2: {registries: {mirrors: {'*': {endpoint: [eu.example.com]}}}}\naddons: [{name: app, valuesFiles: [app.yaml], values: {replicas: 2}}]",
		"sites/regions/app.yaml": "region: eu",
	})
	if want := (profile.Values{"region": "eu", "replicas": int64(3), "name": "not-a-site"}); !reflect.DeepEqual(s.Values["app"], want) {
		t.Errorf("got %v, want %v", s.Values["app"], want)
	}
	if !s.SetsRegistries || s.SetsNetwork || len(s.Profile.Waive) != 2 || len(s.Reads) != 4 {
		t.Errorf("got %+v", s)
	}
	for _, read := range s.Reads {
		if !slices.Contains(s.Profile.Reads, read) {
			t.Errorf("the profile's Reads lacks %s", read)
		}
	}
}

func TestASiteCannotChangeTheBundle(t *testing.T) {
	t.Parallel()
	refused := map[string]string{
		"rke2:": "would remove", "addons:": "would remove", "rke2: {config: null}": "rke2.config.profile", "network: null": "network.provider",
		"addons: [{name: ap}]": `did you mean "app"`, "addons: [{name: monitoring, values: {a: 1}}]": "cannot add one", "addons: [{values: {a: 1}}]": "missing",
		"addons: [{name: plain, values: {a: 1}}]": "not a chart", "addons: [{name: storage, values: {a: 1}}]": "not a chart",
		"addons: [{name: app}, {name: app}]": "already used", "addons: [{name: app, valuesFiles: [none.yaml]}]": "there is no", "addons: [{name: app, values: [a]}]": "expected keys",
		"network: {podCIDR: 'fd00::/56', serviceCIDR: 'fd01::/112'}": "same families", "rke2: {config: {cluster-cidr: '10.9.0.0/16,fd00::/56'}}": "same families",
		"rke2: {config: {service-cidr: '10.9.0.0/16,fd00::/112'}}": "same families", "rke2: {config: {cluster-cidr+: 10.9.0.0/16}}": "appended",
		"network: {podCIDR: 10.43.0.0/16}": "overlaps", "clustre: {}": `did you mean "cluster"`, "rke2: {config: {disable: [app]}}": "would uninstall",
		"cluster: {nodes: [{name: a}, {name: b}]}": "no node starts", "extends: ../p.yaml": "marks a profile", "extends: b.yaml": "cycle",
	}
	for _, key := range []string{"arch", "rpm", "cniPlugins", "images", "files", "sites", "secrets", "os"} {
		refused[key+": []"] = key + ": a site cannot set"
	}
	for section, keys := range map[string]string{
		"rke2: {%s}": "version release install imageCache", "network: {%s}": "provider multus failurePolicy",
		"addons: [{name: app, %s}]": "chart repo version namespace enabled state podSecurity keyring lookup apiVersions bootstrap timeout failurePolicy manifests builtin image",
		"rke2: {config: {%s}}":      "cni cni+ profile data-dir ingress-controller ingress-controller+ cloud-provider-name pause-image helm-job-image runtime-image prime",
	} {
		for key := range strings.FieldsSeq(keys) {
			refused[fmt.Sprintf(section, key+": x")], refused[fmt.Sprintf(section, key+": null")] = key+": a site cannot set", key+": a site cannot set"
		}
	}
	for text, want := range refused {
		_, err := sitesOf(t, files{"sites/b.yaml": berlin + text, "sites/z.yaml": siteHead + "name: z"})
		expect.Error(t, err, failure.Input, want, "site berlin: ", ".yaml:")
	}
}

func TestNearNeighboursOfRefusedSitesAreTaken(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"", "rke2: {}", "addons: []", "network: {}", "cluster:", "waive:", "extends:", "rke2: {registries: null}", "x-any: {arch: arm64}",
		"addons: [{name: gone, values: {a: 1}}]", "addons: [{name: off, values: {a: 1}}]", "addons: [{name: app, values: {version: 2, chart: a}}]",
		"network: {mtu: 1400, podCIDR: 10.9.0.0/16, serviceCIDR: 10.8.0.0/16, values: {a: 1}}", "network: {podCIDR: null}",
		"rke2: {config: {system-default-registry: r.example.com, disable: [rke2-ingress-nginx]}}", "cluster: {labels: [a=b]}",
	} {
		if s := onlySite(t, files{"sites/b.yaml": berlin + text}); len(s.Profile.Addons) != 4 || s.Values["off"] != nil {
			t.Errorf("%s: got %+v", text, s)
		}
	}
}

func TestSitesCompleteTheProfilesInventory(t *testing.T) {
	t.Parallel()
	sites, err := sitesOf(t, files{
		"p.yaml":       minimal + "sites: sites\ncluster: {nodes: [{name: a}, {name: b}]}",
		"sites/a.yaml": siteHead + "name: athens",
		"sites/b.yaml": berlin + "cluster: {nodes: [{name: b, bootstrap: true, address: 10.1.0.2/24}]}",
	})
	expect.Error(t, err, failure.Input, "site athens: ", "p.yaml:5", "no node starts")
	if len(sites) != 1 || len(sites[0].Profile.Cluster.Nodes) != 2 || sites[0].Profile.Cluster.Server != "10.1.0.2" {
		t.Errorf("got %+v", sites)
	}
}

func TestWhichFilesAreSites(t *testing.T) {
	t.Parallel()
	named := func(name string) string { return siteHead + "name: " + name + "\n" }
	for _, c := range []struct {
		written        files
		names, refusal string
	}{
		{written: files{"sites/a.YML": named("a"), "sites/eu/c.yaml": named("c"), "sites/old.bak/d.yaml": named("d")}, names: "a berlin c d"},
		{written: files{
			"sites/.a.yaml": berlin, "sites/b.yaml~": berlin, "sites/b.yaml.bak": berlin, "sites/#b.yaml#": berlin, "sites/.git/a.yaml": berlin, "sites/.#b.yaml": "-> user@host",
			"sites/README.md": "Write:\n\n```\n" + berlin + "```\n", "sites/berlin.site": "{}", "sites/db.yaml.age": "age-encryption.org/v1", "sites/link.yaml": "-> b.yaml", "sites/loop": "-> .",
		}, names: "berlin"},
		{written: files{"p.yaml": minimal + "sites: [sites/b.yaml, sites, ./sites/../sites/b.yaml, other.txt]", "other.txt": named("o")}, names: "berlin o"},
		{written: files{"p.yaml": minimal + "sites: .\nextends: base.yaml\naddons: [{name: a, manifests: [m, app.yaml]}]", "base.yaml": head, "m/a.yaml": "kind: Pod"}, names: "berlin"},
		{written: files{"sites/c.yaml": "name: c\nextends: b.yaml"}, names: "berlin c"},
		{written: files{"sites/c.yaml": "extends: b.yaml"}, names: "berlin", refusal: "c.yaml:1:1: name: missing"},
		{written: files{"sites/a.yaml": "name: a"}, names: "berlin", refusal: "a.yaml:1:1: apiVersion: missing"},
		{written: files{"sites/a.yaml": "apiversion: bundler/site/v1\nname: a"}, names: "berlin", refusal: `did you mean "apiVersion"`},
		{written: files{"sites/a.yaml": "apiVersion: bundler/sites/v1\nname: a"}, names: "berlin", refusal: "write bundler/site/v1"},
		{written: files{"sites/a.yaml": head}, names: "berlin", refusal: "marks a profile"},
		{written: files{"sites/a.yaml": ""}, names: "berlin", refusal: "it has no keys"},
		{written: files{"sites/a.yaml": "a: ["}, names: "berlin", refusal: "not valid YAML"},
		{written: files{"sites/a.yaml": named("a") + "---\n" + named("c")}, names: "berlin", refusal: "second document"},
		{written: files{"sites/c.yaml": named("BERLIN")}, names: "berlin", refusal: "already used at"},
		{written: files{"sites/a.yaml": named("../a")}, names: "berlin", refusal: "cannot name a site"},
		{written: files{"sites/a.yaml.txt": "name: a"}, refusal: "a.yaml.txt looks like a site"},
		{written: files{"sites/a.ymal": named("a")}, refusal: "a.ymal looks like a site"},
		{written: files{"sites/a.yaml": "-> none.yaml"}, refusal: "a.yaml"},
		{written: files{"p.yaml": minimal + "sites: [empty]", "empty/.keep": ""}, refusal: "there is no site here"},
		{written: files{"p.yaml": minimal + "sites: [sites/*.yaml]"}, refusal: "name the directory"},
		{written: files{"p.yaml": minimal + "sites: []"}, refusal: "the list is empty"},
		{written: files{"p.yaml": minimal + "sites: [none]"}, refusal: "there is no "},
		{written: files{"p.yaml": "extends: base.yaml\nsites: null", "base.yaml": fleet}},
		{written: files{"p.yaml": berlin + "cluster: {}"}, refusal: "this is a site, not a profile"},
	} {
		c.written["sites/b.yaml"] = berlin
		sites, err := sitesOf(t, c.written)
		var names []string
		for _, s := range sites {
			names = append(names, s.Name)
		}
		if strings.Join(names, " ") != c.names || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%q: got %v and %v, want %q and %q", c.written, names, err, c.names, c.refusal)
		}
	}
}

func TestSiteSchemaIsPublishedAndAgreesWithTheReader(t *testing.T) {
	t.Parallel()
	data, err := profile.SiteSchema()
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "../../../docs/site.schema.json", data)
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/site.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"cluster: {nodes: [{name: a}]}", "addons: [{name: app, values: {a: 1}}]", "network: {mtu: 1400}", "x-a: 1",
		"rke2: {version: 1.34.3}", "network: {provider: canal}", "addons: [{name: app, version: 1.0.0}]",
	} {
		var doc any
		if err := yaml.Unmarshal([]byte(berlin+text), &doc); err != nil {
			t.Fatal(err)
		}
		if _, err := sitesOf(t, files{"sites/b.yaml": berlin + text}); (err == nil) != (schema.Validate(doc) == nil) {
			t.Errorf("%s: the reader says %v, and the schema %v", text, err, schema.Validate(doc))
		}
	}
}

func FuzzSite(f *testing.F) {
	for _, seed := range []string{"", "cluster: 1", "rke2: [a]", "rke2: {config: a}", "network: a", "addons: {name: app, values: {a: 1}}", "addons: a", "extends: [{}]", "cluster: {labels: a}"} {
		f.Add(berlin + seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// A site may name any path, and the fuzzer must stay in its directory.
		if strings.HasPrefix(text, "-> ") || strings.Contains(text, "..") || strings.Count(text, "/") > 2 {
			return
		}
		sites, err := sitesOf(t, files{"sites/b.yaml": text})
		if err != nil && !errors.Is(err, failure.Input) {
			t.Fatalf("the error has the wrong kind: %v", err)
		}
		for _, s := range sites {
			if p := s.Profile; p.RKE2.Version.Minor != 34 || p.Network.Provider != rke2.Calico || len(p.Addons) != 4 || p.RKE2.Config.Last("profile") != "cis" {
				t.Fatalf("the site changed the bundle: %+v", p)
			}
		}
	})
}

func BenchmarkRead1000Sites(b *testing.B) {
	written := files{}
	for i := range 1000 {
		written[fmt.Sprintf("sites/%d.yaml", i)] = fmt.Sprintf("%sname: s%d\ncluster: {nodes: [{name: a, address: 10.1.0.1/24}]}\naddons: [{name: app, values: {id: %[2]d}}]", siteHead, i)
	}
	p, err := loadFleet(b, written)
	for err == nil && b.Loop() {
		if p, _, err = profile.Load(p.Path); err == nil {
			for _, failed := range p.Sites() {
				err = errors.Join(err, failed)
			}
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}

func TestAVersion1SiteKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	p, _, err := profile.Load("../../../testdata/v1/site/edge.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for s, err := range p.Sites() {
		if err != nil {
			t.Fatal(err)
		}
		merged := s.Profile
		got = append(got, fmt.Sprintln(s.Name, merged.Cluster.Server, merged.Cluster.Labels, merged.Cluster.Nodes[1].Role, merged.RKE2.Config,
			merged.Network.PodCIDR, merged.Network.MTU, merged.RKE2.Registries.Mirrors["docker.io"].Endpoint, s.Values, s.Warnings))
	}
	const want = "berlin 10.1.0.10 map[site:berlin] agent map[tls-san:{[k8s.berlin.example.com] true}] [10.60.0.0/16] 1400 [https://registry.berlin.example.com] " +
		"map[app:map[config:map[greeting:Grüße <aus> Berlin] image:registry.example.com/app:1.0 replicas:2]] []\n"
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %q", got)
	}
}
