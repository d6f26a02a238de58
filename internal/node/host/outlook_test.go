package host

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	dropInDir   = rke2.ConfigFile + ".d/"
	kubeletCert = layout.DataDir + "/agent/client-kubelet.crt"
)

// pretendNetwork holds 192.0.2.11 and 2001:db8::11, knows two names, and answers every dial with the given error.
func pretendNetwork(dialed error) Network {
	own, other := netip.MustParseAddr("192.0.2.11"), netip.MustParseAddr("192.0.2.10")
	return Network{
		Addresses: func() ([]netip.Addr, error) { return []netip.Addr{own, netip.MustParseAddr("2001:db8::11")}, nil },
		Lookup: func(_ context.Context, name string) ([]netip.Addr, error) {
			if found, ok := map[string][]netip.Addr{"me": {netip.MustParseAddr("::ffff:127.0.1.1")}, "all": {own, other}}[name]; ok {
				return found, nil
			}
			return nil, errors.New("no such host")
		},
		Dial: func(context.Context, netip.AddrPort) error { return dialed },
	}
}

type outlookCase struct {
	config           string
	files            files
	dialed           error
	changed          []string
	agent, elsewhere bool
	unstoppable      bool
	refuses, warns   string
}

func runOutlookCases(t *testing.T, cases map[string]outlookCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, !c.elsewhere, c.files)
			f.put(files{rke2.ConfigFile: c.config})
			o := Outlook{Role: rke2.Server, Files: f.Host, Changed: c.changed, Unstoppable: c.unstoppable, Network: pretendNetwork(c.dialed)}
			if c.agent {
				o.Role = rke2.Agent
			}
			if c.elsewhere || c.unstoppable {
				o.Network = Network{}
			}
			warnings, err := f.CheckOutlook(t.Context(), o)
			if c.refuses == "" {
				must(t, err)
			} else {
				says(t, err, strings.Split(c.refuses, "|")...)
			}
			if said := strings.Join(warnings, "\n"); (said == "") != (c.warns == "") || !strings.Contains(said, c.warns) {
				t.Errorf("it warned %q, not %q", said, c.warns)
			}
		})
	}
}

func TestAHostMustHoldItsAddress(t *testing.T) {
	runOutlookCases(t, map[string]outlookCase{
		"both families":     {config: "node-ip: 192.0.2.11,2001:DB8:0::11"},
		"any address":       {config: "node-ip: '::'"},
		"another address":   {config: "node-ip: 192.0.2.12", refuses: "is 192.0.2.12, but its interfaces hold 192.0.2.11, 2001:db8::11"},
		"no address at all": {config: "node-ip: 192.0.2.11/24", refuses: "not an IP address"},
		"a drop-in wins":    {config: "node-ip: 192.0.2.12", files: files{dropInDir + "a.yaml": "node-ip: 192.0.2.13", dropInDir + "b.YML": "node-ip: 192.0.2.11", dropInDir + "c.txt": "node-ip: x"}},
		"a drop-in appends": {config: "node-ip: 192.0.2.12", files: files{dropInDir + "a.yaml": "node-ip+: ['2001:db8::12']"}, refuses: "is 192.0.2.12|is 2001:db8::12"},
		"another root":      {config: "node-ip: 192.0.2.12\nserver: https://nowhere:9345", elsewhere: true},
		"at boot":           {config: "node-ip: 192.0.2.12\nserver: https://nowhere:9345", unstoppable: true},
		"every fault":       {config: "node-ip: 192.0.2.12\nserver: https://nowhere:9345\nresolv-conf: /r", refuses: "192.0.2.12|does not resolve|names /r"},
	})
}

func TestOnlyAJoinAddressThatCanNeverWorkIsRefused(t *testing.T) {
	const first, unknown = "server: https://192.0.2.10:9345", "server: https://nowhere:9345"
	closed, unrouted := syscall.ECONNREFUSED, &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
	member := files{kubeletCert: ""}
	runOutlookCases(t, map[string]outlookCase{
		"it answers":               {config: first},
		"not started yet":          {config: first, dialed: closed, warns: "192.0.2.10:9345 does not answer yet"},
		"not switched on yet":      {config: first, dialed: syscall.EHOSTUNREACH, warns: "does not answer yet"},
		"no route":                 {config: first, dialed: unrouted, refuses: "no route to the join address"},
		"a route to come":          {config: first, dialed: unrouted, files: files{hostunits.NodeSettings: "role=agent\ngateway=192.0.2.1\n"}, warns: "cannot be tried yet"},
		"a route of no use":        {config: first, dialed: unrouted, files: files{hostunits.NodeSettings: "gateway=fe80::1\n"}, refuses: "no route"},
		"an unknown name":          {config: unknown, refuses: "nowhere:9345 does not resolve"},
		"a name in the bundle":     {config: unknown, changed: []string{"/etc/hosts"}, warns: "does not resolve"},
		"a proxy":                  {config: unknown, files: files{"/etc/default/rke2-server": "https_proxy=http://proxy\n"}, warns: "does not resolve"},
		"no URL":                   {config: "server: 192.0.2.10", refuses: "not a URL"},
		"its own address":          {config: "server: https://192.0.2.11:9345", dialed: closed, refuses: "wait for itself"},
		"its own name":             {config: "server: https://me:9345", dialed: closed, refuses: "wait for itself"},
		"its own load balancer":    {config: "server: https://me:9345"},
		"a name for all servers":   {config: "server: https://all:9345", dialed: closed, warns: "does not answer yet"},
		"a member with no route":   {config: first, dialed: unrouted, files: member, warns: "in its cluster already"},
		"a member with no DNS":     {config: unknown, files: member, warns: "does not resolve"},
		"a member that is its own": {config: "server: https://me:9345", dialed: closed, files: member, warns: "in its cluster already"},
	})
}

func TestThisNetworkOnLoopback(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	network, at := ThisNetwork(), netip.MustParseAddrPort(listener.Addr().String())
	var f findings
	checkAddresses(rke2.Config{"node-ip": rke2.Scalar("127.0.0.1")}, network, &f)
	must(t, errors.Join(f.errors...))
	_, err = network.reach(t.Context(), []netip.Addr{at.Addr()}, at.Port())
	must(t, errors.Join(err, listener.Close()))
	if unrouted, err := network.reach(t.Context(), []netip.Addr{at.Addr()}, at.Port()); unrouted || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a closed port gives %v, %v", unrouted, err)
	}
}

func TestTheFilesThatSettingsNameMustExist(t *testing.T) {
	const oidc = "kube-apiserver-arg: [--oidc-ca-file=/pki/ca.pem, audit-log-path=/var/log/audit]\n"
	const registries = "configs: {r.example.com: {tls: {ca_file: /ca.pem, cert_file: /cert.pem, insecure_skip_verify: false}}}"
	runOutlookCases(t, map[string]outlookCase{
		"present":               {config: "resolv-conf: /r", files: files{"/r": "-> /etc/r", "/etc/r": ""}},
		"a dangling link":       {config: "resolv-conf: /r", files: files{"/r": "-> /etc/r"}, refuses: "resolv-conf names /r, which is not on this node"},
		"an audit policy":       {config: "audit-policy-file: /audit.yaml", refuses: "audits nothing"},
		"RKE2's own paths":      {config: "audit-policy-file: " + defaultAuditPolicy + "\nprivate-registry: " + rke2.RegistriesFile + "\ntoken-file: " + rke2.TokenFile},
		"RKE2's admission file": {config: "pod-security-admission-config-file: /etc/rancher/rke2/rke2-pss.yaml", refuses: "would not come up"},
		"RKE2's certificates":   {config: "kube-apiserver-arg: [oidc-ca-file=" + layout.DataDir + "/server/tls/server-ca.crt]"},
		"a token file":          {config: "token-file: /t\nagent-token-file: /a", refuses: "names /t|names /a"},
		"a datastore":           {config: "datastore-endpoint: https://db\ndatastore-keyfile: /k", refuses: "names /k"},
		"unused settings":       {config: "datastore-keyfile: /k\netcd-s3-endpoint-ca: /ca\ndisable-apiserver: yes\n" + oidc},
		"a CA given inline":     {config: "etcd-s3: true\netcd-s3-endpoint-ca: LS0tLS1CRUdJTg=="},
		"a flag":                {config: oidc, refuses: "oidc-ca-file in kube-apiserver-arg names /pki/ca.pem"},
		"a flag given again":    {config: oidc, files: files{dropInDir + "a.yaml": "kube-apiserver-arg+: oidc-ca-file=/ca", "/ca": ""}},
		"a mounted file":        {config: oidc + "kube-apiserver-extra-mount: ['/srv/pki:/pki/:ro']", files: files{"/srv/pki/ca.pem": ""}},
		"a server's on agents":  {config: oidc + "audit-policy-file: /audit.yaml", agent: true},
		"an agent's kubelet":    {config: "kubelet-arg: config=/k.yaml", agent: true, refuses: "names /k.yaml"},
		"a registry's":          {files: files{rke2.RegistriesFile: registries}, refuses: "ca_file of r.example.com|names /cert.pem"},
		"registries elsewhere":  {config: "private-registry: /r.yaml", files: files{"/r.yaml": registries}, refuses: "in /r.yaml names /ca.pem"},
		"running without it":    {files: files{rke2.RegistriesFile: registries, kubeletCert: ""}, warns: "names /ca.pem"},
		"fatal for a member":    {config: oidc, files: files{kubeletCert: ""}, refuses: "names /pki/ca.pem"},
		"another root":          {config: oidc, elsewhere: true, warns: "names /pki/ca.pem"},
		"at boot":               {config: oidc, unstoppable: true, warns: "names /pki/ca.pem"},
		"not YAML":              {config: "a: [", refuses: "RKE2 cannot read it either"},
		"not YAML at boot":      {config: "a: [", unstoppable: true, warns: "RKE2 cannot read it either"},
	})
}
