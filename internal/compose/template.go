package compose

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/rke2"
)

const (
	// maxTemplate bounds a template and what it renders.
	maxTemplate = 16 << 20
	maxActions  = 100_000
	// maxRounds bounds the loops and calls of a template, which need not write anything.
	maxRounds = 2_000_000
)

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
		data, err := bytesize.ReadFile(file.From.Host, maxTemplate)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	// The parser has no limit on nested actions, and a million overflow the stack.
	if strings.Count(text, "{{") > maxActions {
		return nil, fmt.Errorf("the template has more actions than the limit of %d; split it", maxActions)
	}
	parsed, err := template.New(path.Base(file.Path)).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, named := range parsed.Templates() {
		markRound(named.Root)
		markLoops(named.Root)
	}
	out := output{Buffer: bytesize.Buffer{Limit: maxTemplate}}
	if err := parsed.Execute(&out, f); out.Err() != nil {
		return nil, fmt.Errorf("what the template writes is %w", out.Err())
	} else if errors.Is(err, errRounds) {
		return nil, err
	} else if err != nil {
		cause, _, _ := strings.Cut(err.Error(), " in type compose.")
		return nil, fmt.Errorf("%s; a template sees .Name, .Arch, .RKE2Version, .PodCIDR, .ServiceCIDR, .PodCIDRs, .ServiceCIDRs, .Server and .Nodes (.Name, .Role, .IP)", cause)
	}
	return out.Bytes(), nil
}

var (
	// roundMark is told from a template's own text by its address.
	roundMark = []byte{0}
	errRounds = fmt.Errorf("the template goes round more often than the limit of %d", maxRounds)
)

// markRound has body write roundMark whenever it runs, since text/template has no other way to be stopped.
func markRound(body *parse.ListNode) {
	body.Nodes = slices.Insert(body.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Text: roundMark}))
}

func markLoops(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
			markRound(node.List)
		}
		markLoops(branch.List)
		markLoops(branch.ElseList)
	}
}

// output keeps a template's text, and counts its rounds.
type output struct {
	bytesize.Buffer
	rounds int
}

func (o *output) Write(p []byte) (int, error) {
	if len(p) == 0 || &p[0] != &roundMark[0] {
		return o.Buffer.Write(p)
	}
	if o.rounds++; o.rounds > maxRounds {
		return 0, errRounds
	}
	return len(p), nil
}
