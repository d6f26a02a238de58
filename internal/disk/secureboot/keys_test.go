package secureboot

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"sync"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

func newRSA() *rsa.PrivateKey { return ocitest.Must(rsa.GenerateKey(rand.Reader, keyBits)) }

// certify signs its own certificate if issuer is nil. All have expired, which firmware does not mind.
func certify(name string, key *rsa.PrivateKey, issuer *Signer) *Signer {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotAfter: time.Unix(1, 0)}
	if issuer == nil {
		issuer = &Signer{key: key, cert: template}
	}
	der := ocitest.Must(x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key))
	return &Signer{key: key, cert: ocitest.Must(x509.ParseCertificate(der))}
}

var (
	company    = sync.OnceValue(func() *Signer { return certify("company", newRSA(), nil) })
	department = sync.OnceValue(func() *Signer { return certify("department", newRSA(), company()) })
	release    = sync.OnceValue(func() *Signer { return certify("release", newRSA(), department()) })
	// namesake has the name and serial number of company, and another key.
	namesake = sync.OnceValue(func() *Signer { return certify("company", newRSA(), nil) })
)
