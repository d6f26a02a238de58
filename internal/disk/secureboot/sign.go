// Package secureboot signs EFI programs, and tells whether a machine's firmware would start one.
package secureboot

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"

	"github.com/foxboron/go-uefi/authenticode"
	"github.com/foxboron/go-uefi/pkcs7"

	"github.com/bundler/bundler/internal/disk/uki"
)

// Signer holds a key and its certificate. A nil Signer signs nothing.
type Signer struct {
	key  *rsa.PrivateKey
	cert *x509.Certificate
	// issuers are the intermediates between cert and a certificate in the firmware's db.
	issuers []*x509.Certificate
}

// Certificate returns the key's certificate.
func (s *Signer) Certificate() *x509.Certificate { return s.cert }

// Chain returns the certificate and its issuers in DER, which decide what Sign returns. A nil Signer has none.
func (s *Signer) Chain() (chain [][]byte) {
	if s == nil {
		return nil
	}
	for _, cert := range append([]*x509.Certificate{s.cert}, s.issuers...) {
		chain = append(chain, cert.Raw)
	}
	return chain
}

// Sign returns a signed copy of an EFI program. It replaces any other signature, since some firmware reads only the
// first. The result is reproducible. A nil Signer returns image itself.
func (s *Signer) Sign(image []byte) ([]byte, error) {
	if s == nil {
		return image, nil
	}
	program, _, err := parseProgram(image)
	if err != nil {
		return nil, err
	}
	// Leave out the signed attributes, which would include the time of signing.
	if _, err := program.Sign(s.key, s.cert, pkcs7.NoAttr(), pkcs7.WithAdditionalCerts(s.issuers)); err != nil {
		return nil, err
	}
	return program.Bytes(), nil
}

// parseProgram removes the signature table before the library parses the image, as it trusts the sizes in that table.
func parseProgram(image []byte) (program *authenticode.PECOFFBinary, table []byte, err error) {
	bare, table, err := uki.CutSignatures(image)
	if err != nil {
		return nil, nil, err
	}
	program, err = authenticode.Parse(bytes.NewReader(bare))
	return program, table, err
}
