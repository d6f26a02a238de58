package filetemplate

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestWhatATemplateDependsOnIsReadFromItsText(t *testing.T) {
	t.Parallel()
	for want, texts := range map[string][]string{
		"nothing": {
			``, `.Node {{/* .Node */}}{{".Node"}}`, `{{.Name}} {{.Arch}} {{$.RKE2Version}}`, `{{range 3}}{{.}}{{$.Name}}{{end}}`,
			`{{with .Name}}{{.}}{{end}}`, `{{$all := .}}{{$all.Name}}`, `{{with $}}{{.Name}}{{end}}`, `{{if .}}x{{end}}`,
			`{{define "a"}}{{.Name}}{{end}}{{template "a" .}}`, `{{define "a"}}{{.}}{{$}}{{end}}{{template "a" .Name}}{{template "a"}}`,
		},
		"site": {
			`{{.Site}}`, `{{.Site.Name}}`, `{{.Server}}`, `{{range .Nodes}}{{.}}{{.IP}}{{end}}`, `{{.PodCIDR}}`, `{{index .PodCIDRs 0}}`,
			`{{with $}}{{.ServiceCIDR}}{{end}}`, `{{len ($).ServiceCIDRs}}`,
		},
		"node": {
			`{{.Node.Name}}`, `{{range 2}}{{$.Node.IP}}{{end}}`, `{{$a := .}}{{$a.Node}}`, `{{(.).Node.Role}}`, `{{if 0}}{{else if .Node.IP}}{{end}}`,
			`{{define "a"}}{{.Node.IP}}{{end}}{{template "a" .}}`, `{{block "a" .Node}}{{.IP}}{{end}}`,
			`{{.}}`, `{{$}}`, `{{printf "%v" .}}`, `{{. | print}}`, `{{with .}}{{.}}{{end}}`, `{{range 0}}{{else}}{{.}}{{end}}`,
			`{{$a := 1}}{{range 2}}{{$a}}{{$a = $}}{{end}}`, `{{define "a"}}{{template "b" $}}{{end}}{{define "b"}}{{.}}{{end}}{{template "a" .}}`,
		},
	} {
		for _, text := range texts {
			parsed, err := Parse("/etc/x", []byte(text))
			if err != nil {
				t.Fatal(err)
			}
			if parsed.UsesNode() != (want == "node") || parsed.UsesSite() != (want != "nothing") {
				t.Errorf("%s should depend on %s; node: %t, site: %t", text, want, parsed.UsesNode(), parsed.UsesSite())
			}
		}
	}
}

func factsFor(id inventory.Identity, base rke2.Config) Facts {
	return Cluster{Name: "edge", Site: "berlin"}.Facts().On(id, base)
}

func TestATemplateSeesItsNodeAndSite(t *testing.T) {
	t.Parallel()
	facts := factsFor(inventory.Identity{
		Name: "s1", Role: rke2.Server, Bootstrap: true, MAC: "52:54:00:00:00:0a", Gateway: netip.MustParseAddr("192.0.2.1"),
		Address: netip.MustParsePrefix("192.0.2.10/24"), SecondAddress: netip.MustParsePrefix("2001:db8::10/64"),
		Labels: map[string]string{"example.com/rack": "7", "empty": ""},
	}, rke2.Config{"node-label": rke2.List("zone=a")})
	for text, want := range map[string]string{
		`{{.Site}} {{.Site.Name}} {{eq .Site "berlin"}} {{eq .Site.Name "paris"}} {{printf "%q" .Site}}`: `berlin berlin true false "berlin"`,
		`{{.Node}} {{.Node.Name}} {{.Node.Role}} {{.Node.Bootstrap}} {{eq .Node.Name "s1"}}`:             "s1 s1 server true true",
		`{{.Node.IP}} {{.Node.IPs}} {{.Node.Address}} {{.Node.Gateway}} {{.Node.MAC}}`:                   "192.0.2.10 [192.0.2.10 2001:db8::10] 192.0.2.10/24 192.0.2.1 52:54:00:00:00:0a",
		`{{.Node.Labels.zone}} {{index .Node.Labels "example.com/rack"}} [{{.Node.Labels.empty}}]`:       "a 7 []",
		`{{printf "%s-%q" .Node.Name .Node.IP}} {{.Node.MAC | urlquery}} {{len .Node.Name}}`:             `s1-"192.0.2.10" 52%3A54%3A00%3A00%3A00%3A0a 2`,
		`{{slice .Node.Name 1}}[{{slice .Node.Name 2}}]`:                                                 "1[]",
	} {
		if got, err := render(text, facts); got != want || err != nil {
			t.Errorf("%s gives %q, %v", text, got, err)
		}
	}
	if _, err := render(`{{.Node.Nom}}`, facts); err == nil || !strings.Contains(err.Error(), "Nom; a template sees") {
		t.Errorf("a misspelt fact gives %v", err)
	}
}

func TestAFactThatTheNodeLacksCanBeTestedButNotWritten(t *testing.T) {
	t.Parallel()
	facts := factsFor(inventory.Identity{Role: rke2.Agent, Hostname: "box"}, nil)
	for text, named := range map[string]string{
		`{{.Node.IP}}`: ".Node.IP;", `{{printf "%q" .Node.MAC}}`: ".Node.MAC;", `{{$a := .Node.Gateway}}{{$a | html}}`: ".Node.Gateway;",
		`{{.Node.Name}}{{.Node.Address}}`: ": .Node.Address;", `{{.Node.Labels.zone}}`: "Labels", `{{print (index .Node.Labels "a/b")}}`: "Labels",
	} {
		if got, err := render(text, facts); !errors.Is(err, ErrUnknown) || !strings.Contains(err.Error(), named) {
			t.Errorf("%s gives %q, %v", text, got, err)
		}
	}
	const careful = `{{with .Node.IP}}{{.}}{{else}}none{{end}} {{or .Node.Gateway "none"}} {{eq .Node.MAC ""}} {{or .Node.Labels.zone "none"}} {{eq .Node.Labels.zone "a"}}`
	if got, err := render(careful, facts); got != "none none true none false" || err != nil {
		t.Errorf("testing for the facts gives %q, %v", got, err)
	}
}

func TestAnUnlistedNodeHasTheNameAndAddressThatRKE2Takes(t *testing.T) {
	t.Parallel()
	id := inventory.Identity{Role: rke2.Server, Hostname: "box"}
	facts := factsFor(id, rke2.Config{"node-name": rke2.Scalar("Given"), "node-ip": rke2.Scalar("192.0.2.7")})
	if got, err := render(`{{.Node.Name}} {{.Node.IP}}`, facts); got != "given 192.0.2.7" || err != nil {
		t.Errorf("with node-name and node-ip, it gives %q, %v", got, err)
	}
	if got, err := render(`{{.Node.Name}}`, factsFor(id, rke2.Config{"with-node-id": rke2.Scalar("true")})); !errors.Is(err, ErrUnknown) {
		t.Errorf("with a random suffix, it gives %q, %v", got, err)
	}
}
