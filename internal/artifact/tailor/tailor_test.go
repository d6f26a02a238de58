package tailor_test

import (
	"errors"
	"maps"
	"net/netip"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

var sources = map[string]string{
	"/both":   "{{.Name}} [{{.Site}}] {{.Node.Name}} {{.Node.Role}} [{{.Server}}] {{.PodCIDR}} {{len .Nodes}}",
	"/server": "{{.Node.IP}}",
}

func newConfig(sites *bundle.Sites) bundle.Config {
	server := rke2.Config{"cluster-cidr": rke2.Scalar("10.42.0.0/16"), "debug": rke2.Scalar("true"), "v": rke2.Scalar("1")}
	file := func(path string) layout.Entry {
		return layout.NewFile(path, 0o640, store.BlobOf([]byte(sources[path])))
	}
	return bundle.Config{
		Name: "edge", Sites: sites, Cluster: inventory.Inventory{Labels: map[string]string{"kept": "1", "changed": "1", "dropped": "1"}},
		RKE2: bundle.RKE2{Role: rke2.Server, Config: map[rke2.Role]rke2.Config{rke2.Server: server, rke2.Agent: server.ForAgent()}},
		Entries: []bundle.Entry{
			{Entry: file("/both"), Template: true}, {Entry: file("/plain")}, {Entry: file("/server"), Template: true, Role: rke2.Server},
		},
	}
}

func berlin(t *testing.T) *site.File {
	t.Helper()
	file, err := site.New(site.Site{
		Profile: "edge", Name: "berlin", Role: rke2.Agent,
		Cluster: inventory.Inventory{Server: "192.0.2.1", Labels: map[string]string{"changed": "2"}, Nodes: []inventory.Node{
			{Name: "s1", Role: rke2.Server, Bootstrap: true, Address: netip.MustParsePrefix("192.0.2.10/24")}, {Name: "a1", Role: rke2.Agent},
		}},
		UnsetLabels: []string{"dropped"},
		Config:      rke2.Config{"cluster-cidr": rke2.Scalar("10.8.0.0/16"), "v": rke2.Scalar("2")}, UnsetConfig: []string{"debug"},
		Files: []site.NodeFile{{Path: "/agent", Role: rke2.Agent, Text: "{{.Site}}"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func read(entry bundle.Entry) ([]byte, error) {
	if !entry.Template {
		return nil, errors.New("read a file that stays as it is")
	}
	return []byte(sources[entry.Path]), nil
}

// filesOf returns the texts that the machine with this host name gets, by path.
func filesOf(t *testing.T, c bundle.Config, s *site.File, hostname string, role rke2.Role) (map[string]string, error) {
	t.Helper()
	c, err := tailor.Config(c, s)
	if err != nil {
		t.Fatal(err)
	}
	id, err := c.Cluster.Identify("", role, c.RKE2.Role, inventory.Facts{Hostname: hostname})
	if err != nil {
		t.Fatal(err)
	}
	files, err := tailor.Files(c, s, id, read)
	texts := map[string]string{}
	for _, file := range files {
		texts[file.Path] = string(file.Content)
		if file.Entry.Content() != store.BlobOf(file.Content) || sources[file.Path] != "" && file.Mode != 0o640 {
			t.Errorf("%s is described as %+v", file.Path, file.Entry)
		}
	}
	return texts, err
}

func TestASiteIsLaidOverACopyOfTheBundlesSettings(t *testing.T) {
	t.Parallel()
	original := newConfig(&bundle.Sites{})
	c, err := tailor.Config(original, berlin(t))
	if err != nil {
		t.Fatal(err)
	}
	for role, want := range map[rke2.Role]string{rke2.Server: "cluster-cidr: 10.8.0.0/16\nv: 2\n", rke2.Agent: "v: 2\n"} {
		if got := string(c.RKE2.Config[role].YAML()); got != want {
			t.Errorf("the %s's settings are:\n%s", role, got)
		}
	}
	if !maps.Equal(c.Cluster.Labels, map[string]string{"kept": "1", "changed": "2"}) || len(c.Cluster.Nodes) != 2 || c.RKE2.Role != rke2.Agent {
		t.Errorf("the cluster is %+v, and the default role %s", c.Cluster, c.RKE2.Role)
	}
	if !original.RKE2.Config[rke2.Server].IsOn("debug") || original.Cluster.Labels["changed"] != "1" {
		t.Errorf("the bundle's own config has changed: %+v", original)
	}
}

func TestABundleAndASiteMustGoTogether(t *testing.T) {
	t.Parallel()
	_, err := tailor.Config(newConfig(&bundle.Sites{}), nil)
	expect.Error(t, err, failure.Input, "--site")
	_, err = tailor.Config(newConfig(nil), berlin(t))
	expect.Error(t, err, failure.Input, "without sites")
}

func TestEachNodeFillsInTheTemplatesOfItsRole(t *testing.T) {
	t.Parallel()
	for hostname, want := range map[string]map[string]string{
		"S1.example.com": {"/both": "edge [berlin] s1 server [192.0.2.1] 10.8.0.0/16 2", "/server": "192.0.2.10"},
		"a1":             {"/both": "edge [berlin] a1 agent [192.0.2.1] 10.8.0.0/16 2", "/agent": "{{.Site}}"},
		"Spare.lan":      {"/both": "edge [berlin] spare.lan agent [192.0.2.1] 10.8.0.0/16 2", "/agent": "{{.Site}}"},
		"{{.site}}":      {"/both": "edge [berlin] {{.site}} agent [192.0.2.1] 10.8.0.0/16 2", "/agent": "{{.Site}}"},
	} {
		if got, err := filesOf(t, newConfig(&bundle.Sites{}), berlin(t), hostname, ""); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s gets %q, %v", hostname, got, err)
		}
	}
}

func TestANodeWithoutASiteFillsInTemplatesToo(t *testing.T) {
	t.Parallel()
	got, err := filesOf(t, newConfig(nil), nil, "box", rke2.Agent)
	if want := map[string]string{"/both": "edge [] box agent [] 10.42.0.0/16 0"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("the node gets %q, %v", got, err)
	}
}

func TestAnUnlistedNodeIsRefusedAFileThatNeedsItsAddress(t *testing.T) {
	t.Parallel()
	_, err := filesOf(t, newConfig(&bundle.Sites{}), berlin(t), "spare", rke2.Server)
	expect.Error(t, err, failure.Input, "/server", "spare, which cluster.nodes does not list", ".Node.IP")
}
