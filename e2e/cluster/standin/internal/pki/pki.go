// Package pki makes a cluster's certificates and kubeconfigs. One authority signs them all, where RKE2 has several.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/config"
)

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// NewAuthority makes a certificate that signs others.
func NewAuthority() (Pair, error) {
	return create(&x509.Certificate{
		Subject: pkix.Name{CommonName: "rke2-stand-in-ca"}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}, nil)
}

// Client issues a certificate for a user of Kubernetes.
func (p Pair) Client(user string, groups ...string) (Pair, error) {
	return p.issue(&x509.Certificate{Subject: pkix.Name{CommonName: user, Organization: groups}}, x509.ExtKeyUsageClientAuth)
}

// Server issues a certificate for host names and addresses.
func (p Pair) Server(names ...string) (Pair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: names[0]}}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return p.issue(template, x509.ExtKeyUsageServerAuth)
}

func (p Pair) issue(template *x509.Certificate, usage x509.ExtKeyUsage) (Pair, error) {
	signer, err := p.TLS()
	if err != nil {
		return Pair{}, err
	}
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{usage}
	return create(template, &signer)
}

// create signs a new key's certificate with signer, or with that key itself if signer is nil.
func create(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	cert, certErr := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	private, keyErr := x509.MarshalECPrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}),
	}, errors.Join(certErr, keyErr)
}

// TLS returns the pair as crypto/tls takes it.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// Write writes stem.crt and stem.key.
func (p Pair) Write(stem string) error {
	return errors.Join(config.Write(stem+".crt", p.Cert), config.Write(stem+".key", p.Key))
}

// WriteKubeconfig writes a kubeconfig with which the pair's user reaches server.
func (p Pair) WriteKubeconfig(path, server string, authority []byte) error {
	type fields = map[string]any
	named := func(kind string, value fields) []fields { return []fields{{"name": "default", kind: value}} }
	return config.WriteJSON(path, fields{
		"apiVersion": "v1", "kind": "Config", "current-context": "default",
		"contexts": named("context", fields{"cluster": "default", "user": "default"}),
		"clusters": named("cluster", fields{"server": server, "certificate-authority-data": authority}),
		"users":    named("user", fields{"client-certificate-data": p.Cert, "client-key-data": p.Key}),
	})
}

// Trusting returns the settings of a client that trusts only authority.
func Trusting(authority []byte) *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: pool}
}
