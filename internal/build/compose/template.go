package compose

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strings"
	"text/template"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// facts is the data that a template receives. Profiles depend on these field names.
type facts struct {
	Name         string
	Arch         rke2.Arch
	RKE2Version  string
	PodCIDR      string // joined by commas when there are two families
	ServiceCIDR  string
	PodCIDRs     []netip.Prefix
	ServiceCIDRs []netip.Prefix
	Server       string
	Nodes        []nodeFacts
}

type nodeFacts struct {
	Name string
	Role rke2.Role
	IP   string
}

func factsOf(prof *profile.Profile, version rke2.Version, arch rke2.Arch) facts {
	network := prof.Network
	f := facts{
		Name: prof.Name, Arch: arch, RKE2Version: version.String(), Server: prof.Cluster.Server,
		PodCIDR: profile.JoinCIDRs(network.PodCIDR), ServiceCIDR: profile.JoinCIDRs(network.ServiceCIDR),
		PodCIDRs: network.PodCIDR, ServiceCIDRs: network.ServiceCIDR,
	}
	for _, node := range prof.Cluster.Nodes {
		known := nodeFacts{Name: node.Name, Role: node.Role}
		if node.Address.IsValid() {
			known.IP = node.Address.Addr().String()
		}
		f.Nodes = append(f.Nodes, known)
	}
	return f
}

// Render executes a file's template for one architecture.
func Render(prof *profile.Profile, version rke2.Version, arch rke2.Arch, file profile.File) ([]byte, error) {
	text := file.Content
	if file.From != nil {
		data, err := bytesize.ReadFile(file.From.Host, maxTemplate)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	// The parser does not limit nesting, and a million nested actions overflow the stack.
	if strings.Count(text, "{{") > maxActions {
		return nil, fmt.Errorf("the template has more actions than the limit of %d; split it", maxActions)
	}
	parsed, err := template.New(path.Base(file.Path)).Funcs(new(textBudget).functions()).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, named := range parsed.Templates() {
		markRound(named.Root)
		markLoops(named.Root)
		markCall(named.Root)
	}
	out := output{Buffer: bytesize.Buffer{Limit: maxTemplate}}
	switch err := parsed.Execute(&out, factsOf(prof, version, arch)); {
	case out.Err() != nil:
		return nil, fmt.Errorf("what the template writes is %w", out.Err())
	case errors.Is(err, errRounds) || errors.Is(err, errDepth) || errors.Is(err, errText):
		return nil, err
	case err != nil:
		cause, _, _ := strings.Cut(err.Error(), " in type compose.")
		return nil, fmt.Errorf("%s; a template sees .Name, .Arch, .RKE2Version, .PodCIDR, .ServiceCIDR, .PodCIDRs, .ServiceCIDRs, .Server and .Nodes (.Name, .Role, .IP)", cause)
	}
	return out.Bytes(), nil
}
