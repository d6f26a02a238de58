package host

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Traces is what RKE2's data directory shows of an earlier run. Any field may be unknown.
type Traces struct {
	Ran     bool
	Role    rke2.Role
	Version rke2.Version
	// Addresses are those for which the kubelet has a certificate.
	Addresses []netip.Addr
	// Ingress is the controller whose chart is among a server's manifests.
	Ingress string
	// Token is a server's own copy of the cluster's.
	Token string
}

var runtimeDir = regexp.MustCompile(`^(v.+-rke2r\d+)-[0-9a-f]+$`)

// Traces looks in the data directory that the node's settings name.
func (h *Host) Traces() (t Traces) {
	s, _ := h.settings()
	link, _ := h.Chroot().Readlink(s.DataDir + "/bin")
	if match := runtimeDir.FindStringSubmatch(path.Base(path.Dir(link))); match != nil {
		t.Version, _ = rke2.ParseVersion(match[1])
	}
	t.Token = h.Chroot().Text(s.DataDir + "/server/token")
	switch {
	case t.Token != "" || h.Has(s.DataDir+"/server/tls") || len(h.etcdParts(s)) > 0:
		t.Role = rke2.Server
	case h.joined(s) && h.enabled(rke2.Agent.Unit()):
		t.Role = rke2.Agent
	}
	t.Ran = t.Role != "" || t.Version != (rke2.Version{}) || h.joined(s)
	if certificate, err := h.certificate(s.DataDir + "/agent/serving-kubelet.crt"); err == nil {
		for _, ip := range certificate.IPAddresses {
			address, _ := netip.AddrFromSlice(ip)
			t.Addresses = append(t.Addresses, address.Unmap())
		}
	}
	controllers := slices.DeleteFunc([]string{"ingress-nginx", "traefik"}, func(name string) bool {
		return !h.Has(s.DataDir + "/server/manifests/rke2-" + name + ".yaml")
	})
	if len(controllers) == 1 {
		t.Ingress = controllers[0]
	}
	return t
}

// NodeName reads the Node's name from the kubelet's certificate, since it may differ from the host name.
func (h *Host) NodeName() (string, error) {
	s, err := h.settings()
	if err != nil {
		return "", err
	}
	file := s.DataDir + "/agent/client-kubelet.crt"
	certificate, err := h.certificate(file)
	if err != nil {
		return "", err
	}
	name, ok := strings.CutPrefix(certificate.Subject.CommonName, "system:node:")
	if !ok || name == "" {
		return "", fmt.Errorf("%s is for %q, which is not a node", file, certificate.Subject.CommonName)
	}
	return name, nil
}

func (h *Host) certificate(file string) (*x509.Certificate, error) {
	text, err := h.Read(file)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, fmt.Errorf("the node has not joined a cluster: there is no certificate in %s", file)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return certificate, nil
}
