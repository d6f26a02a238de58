package compose

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path"
	"strings"
	"text/template"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/rke2"
)

// maxTemplate bounds a template and what it renders.
const maxTemplate = 16 << 20

// facts is what a template sees. Profiles depend on these names.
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

func render(file profile.File, f facts) ([]byte, error) {
	text := file.Content
	if file.From != nil {
		source, err := os.Open(file.From.Host)
		if err != nil {
			return nil, err
		}
		defer source.Close()
		var data bounded
		if _, err := io.Copy(&data, source); err != nil {
			return nil, err
		}
		text = data.buffer.String()
	}
	parsed, err := template.New(path.Base(file.Path)).Parse(text)
	if err != nil {
		return nil, err
	}
	var out bounded
	if err := parsed.Execute(&out, f); err != nil {
		cause, _, _ := strings.Cut(err.Error(), " in type compose.")
		return nil, fmt.Errorf("%s; a template sees .Name, .Arch, .RKE2Version, .PodCIDR, .ServiceCIDR, .PodCIDRs, .ServiceCIDRs, .Server and .Nodes (.Name, .Role, .IP)", cause)
	}
	return out.buffer.Bytes(), nil
}

type bounded struct{ buffer bytes.Buffer }

func (b *bounded) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > maxTemplate {
		return 0, fmt.Errorf("larger than a template's limit of %s", bytesize.Size(maxTemplate))
	}
	return b.buffer.Write(p)
}
