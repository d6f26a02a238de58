package compose_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
)

const threeNodes = `
cluster:
  nodes:
  - {name: s1, address: 192.0.2.11/24, bootstrap: true}
  - {name: s2, address: 192.0.2.12/24}
  - {name: a1, role: agent}
`

func TestATemplateIsCheckedForEachNodeThatGetsIt(t *testing.T) {
	t.Parallel()
	const (
		oneServer = "\ncluster: {nodes: [{name: s1, address: 192.0.2.11/24}]}"
		dropIn    = "path: /etc/rancher/rke2/config.yaml.d/a.yaml, "
		manifest  = "path: /var/lib/rancher/rke2/server/manifests/a.yaml, "
	)
	p := buildtest.Empty(t)
	for _, c := range []struct{ cluster, file, want string }{
		{threeNodes, `path: /a, role: server, content: '{{.Node.IP}}'`, ""},
		{threeNodes, `path: /a, content: '{{.Node.IP}}'`, "on the node a1: the template writes a fact that the node lacks: .Node.IP"},
		{threeNodes, `path: /a, role: server, content: '{{index .Node.IPs 0}}'`, ""},
		{threeNodes, `path: /a, content: '{{if eq .Node.Name "s2"}}{{.Node.Nom}}{{end}}'`, "on the node s2"},
		{oneServer, `path: /a, role: agent, content: '{{.Node.IP}}'`, ""},
		{oneServer, `path: /a, role: agent, content: '{{.Node.Nom}}'`, "on any agent that cluster.nodes does not list"},
		{oneServer, `path: /a, content: '{{if eq .Node.Role "agent"}}{{.Node.Nom}}{{end}}'`, "on any agent that cluster.nodes does not list"},
		{"", `path: /a, content: '{{.Node.Name}} {{.Node.Role}} {{.Site}}'`, ""},
		{"", `path: /a, content: '{{.Node.IP}}'`, "on any server that cluster.nodes does not list"},
		{threeNodes, dropIn + `content: 'node-label+: [name={{.Node.Name}}]'`, ""},
		{threeNodes, dropIn + `content: '{{if not .Node.Bootstrap}}cni: none{{end}}'`, "on the node s2: sets cni"},
		{oneServer, dropIn + `content: '{{if not .Node.Bootstrap}}cni: none{{end}}'`, "does not list: sets cni"},
		{threeNodes, manifest + `content: '# {{.Node.Role}}', role: server`, ""},
		{threeNodes, manifest + `content: '{{if not .Node.Bootstrap}}# x{{end}}'`, "differs between servers"},
		{threeNodes, `path: /var/lib/rancher/rke2/server/manifests/own/a.yaml, content: '# {{.Node.Name}}'`, "differs between servers"},
	} {
		p.Write("edge.yaml", "apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3}\nfiles: [{template: true, "+c.file+"}]"+c.cluster)
		if err := compose.Check(p.Profile()); c.want != "" {
			expect.Error(t, err, failure.Input, c.want)
		} else if err != nil {
			t.Errorf("%s: %v", c.file, err)
		}
	}
}

func TestATemplateIsFilledInWhateverItsEncoding(t *testing.T) {
	t.Parallel()
	p := buildtest.Empty(t)
	p.Write("edge.yaml", "apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3}\nfiles: [{path: /a, template: true, from: a}]")
	const source = "{{.Name}}"
	for _, saved := range []string{source, "\ufeff" + source, "\xff\xfe" + strings.Join(strings.Split(source, ""), "\x00") + "\x00"} {
		p.Write("a", saved)
		prof := p.Profile()
		if got, err := compose.Render(prof, prof.RKE2.Version, prof.Arch[0], prof.Files[0]); string(got) != "edge" {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}
