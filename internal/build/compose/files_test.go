package compose_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// download publishes an archive that holds "helm", and returns it with the keys that pin it.
func download(p *buildtest.Project) (archive, keys string) {
	p.Must(p.Upstream.CNIPlugins("0.0.1", rke2.AMD64, map[string][]byte{"helm": []byte("a program")}))
	data := ocitest.Must(os.ReadFile(p.Upstream.Path(rke2.CNIPluginsURL("0.0.1", rke2.AMD64))))
	p.Must(p.Upstream.File("https://example.com/helm-amd64.tar.gz", data))
	return string(data), fmt.Sprintf(`url: "https://example.com/helm-{{arch}}.tar.gz", sha256: %q`, store.BlobOf(data).Digest.Hex())
}

func TestFilesComeFromEachKindOfSource(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	archive, pinned := download(p)
	p.Write("files/local", "kept\r\nas it is")
	p.Write("files/routes", "{{range .PodCIDRs}}throw {{.}}\n{{end}}")
	p.SetProfile(smallest + `
network: {podCIDR: "10.8.0.0/16,fd00:8::/56", serviceCIDR: "10.9.0.0/16,fd00:9::/112"}
files:
- {path: /x/inline, content: "{{not a template}}", mode: 0600}
- {path: /x/empty, content: ""}
- {path: /x/local, from: files/local}
- {path: /x/routes, from: files/routes, template: true}
- {path: /x/facts, content: "{{.Name}} {{.RKE2Version}} {{.Arch}} {{.ServiceCIDR}}", template: true}
- {path: /x/role, content: server, role: server}
- {path: /x/role, content: agent, role: agent}
- {path: /x/whole, ` + pinned + `}
- {path: /x/bin/helm, member: helm, ` + pinned + `}
- {path: /etc/rancher/rke2/config.yaml.d/a.yaml, content: "# token: given at the site\ndebug: true"}
`)
	p.Must(compose.Check(p.Profile()))
	first := p.MustBuild()
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		node := first.Extract(t, rke2.AMD64, role)
		for path, want := range map[string]string{
			"/x/inline": "{{not a template}}", "/x/empty": "", "/x/local": "kept\r\nas it is", "/x/role": string(role),
			"/x/routes": "throw 10.8.0.0/16\nthrow fd00:8::/56\n", "/x/facts": "edge v1.34.3+rke2r1 amd64 10.9.0.0/16,fd00:9::/112",
			"/x/whole": archive, "/x/bin/helm": "a program",
		} {
			wantText(t, node.Read(path), want)
		}
		wantText(t, node.List("/x/inline")+node.List("/x/local")+node.List("/x/bin/helm"), "/x/inline 0600\n/x/local 0644\n/x/bin/helm 0755\n")
	}
	if n := p.Upstream.Requests("helm-amd64"); n != 1 {
		t.Errorf("two files from one download took %d requests", n)
	}

	p.Write("files/local", "kept\r\nas it IS")
	wantText(t, p.MustBuild().Extract(t, rke2.AMD64, rke2.Agent).Read("/x/local"), "kept\r\nas it IS")
}

func TestBadFileIsRefusedAtItsLine(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	const dropIn = "path: /etc/rancher/rke2/config.yaml.d/a.yaml, "
	p := buildtest.New(t, smallest+"cniPlugins: {version: 1.7.1}")
	_, pinned := download(p)
	doubling := `{{template "1"}}{{define "60"}}{{end}}`
	for i := 1; i < 60; i++ {
		doubling += fmt.Sprintf(`{{define "%d"}}{{template "%d"}}{{template "%[2]d"}}{{end}}`, i, i+1)
	}
	for _, c := range []struct {
		file, want string
		offline    bool // Check finds it too
	}{
		{"path: /etc/rancher/rke2/token, content: a", "--token-file", true},
		{"path: /etc/rancher/rke2/config.yaml, content: a", "rke2.config", true},
		{"path: /etc/rancher/rke2/registries.yaml, content: a", "rke2.registries", true},
		{"path: /var/lib/rancher/rke2/agent/images/a.txt, content: a", "images.include", true},
		{dropIn + `content: "cni: cilium"`, "sets cni", true},
		{dropIn + `content: "tls-sans: [a]"`, "waive: setting/tls-sans", true},
		{"path: /var/lib/rancher/rke2/agent/images/.cache.json, content: '{}'", "rke2.imageCache", true},
		{dropIn + `content: "a: ["`, "must be YAML", true},
		{`path: /a, template: true, content: "{{.podCIDR}}"`, ".PodCIDR", true},
		{`path: /a, template: true, content: "{{range 20}}{{printf \"%999999d\" .}}{{end}}"`, "limit of 16", true},
		{`path: /a, template: true, content: "{{if 0}}{{else}}{{with 1}}{{range 1000000000000}}{{end}}{{end}}{{end}}"`, "more loop iterations", true},
		{`path: /a, template: true, content: '` + doubling + `'`, "more loop iterations", true},
		{`path: /a, template: true, content: '{{$a := "x"}}{{range 60}}{{$a = print $a $a}}{{end}}'`, "builds more text", true},
		{`path: /a, template: true, content: '{{$a := "\\"}}{{range 60}}{{$a = js $a}}{{end}}'`, "builds more text", true},
		{`path: /a, template: true, content: '{{$a := printf "` + strings.Repeat("%999999[1]d", 50_000) + `" 1}}'`, "builds more text", true},
		{`path: /a, template: true, content: '{{$a := printf "%999999d" 1}}{{range 999999}}{{$b := print $a}}{{end}}'`, "builds more text", true},
		{`path: /a, template: true, content: "` + strings.Repeat("{{if 1}}", 100_001) + `"`, "limit of 100000", true},
		{"path: /a, member: linux/helm, " + pinned, `did you mean "helm"`, false},
		{"path: /usr/local/bin/rke2, content: a", "rke2.linux-amd64.tar.gz", false},
		{"path: /opt/cni/bin/mine, content: a", "both need /opt/cni/bin", false},
		{"path: /var/lib, content: a", "both need /var/lib", false},
	} {
		p.SetProfile(smallest + "cniPlugins: {version: 1.7.1}\nfiles: [{" + c.file + "}]")
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Input, "edge.yaml:3:", c.want)
		if c.offline {
			expect.Error(t, compose.Check(p.Profile()), failure.Input, "edge.yaml:3:", c.want)
		}
	}
}

func TestATemplateJoinsALargeInventoryWithGosOwnFunctions(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	var nodes, want strings.Builder
	for i := range 5000 {
		name := fmt.Sprintf("worker-%04d.plant-7.example.com", i)
		fmt.Fprintf(&nodes, "  - {name: %s, role: agent}\n", name)
		want.WriteString(name + ",")
	}
	const text = `{{$all := ""}}{{range slice .Nodes 1}}{{$all = printf "%s%s," $all .Name}}{{end}}{{$all}}` +
		`{{printf "|%-4s|%*d|" "a" 3 7}}{{print 1 2 "c"}}{{println}}{{html "<"}}{{js "="}}{{"a b" | urlquery}}`
	p := buildtest.New(t, smallest+"files: [{path: /a, template: true, content: '"+text+"'}]\n"+
		"cluster:\n  server: rke2.example.com\n  nodes:\n  - {name: s1, role: server, bootstrap: true}\n"+nodes.String())
	wantText(t, p.MustBuild().Extract(t, rke2.AMD64, rke2.Agent).Read("/a"), want.String()+"|a   |  7|1 2c\n&lt;\\u003Da+b")
}
