package secureboot

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"slices"

	"github.com/foxboron/go-uefi/authenticode"
)

const (
	// entryHeader is the size of a signature's length, revision and type fields.
	entryHeader = 8
	// maxSignatures and maxChain bound the work that a crafted program can cause.
	maxSignatures, maxChain = 16, 8
)

// signers returns the certificate chain, signer first, of each valid signature of digest in a signature table.
func signers(table, digest []byte) (chains [][]*x509.Certificate) {
	for n := 0; n < maxSignatures && len(table) >= entryHeader; n++ {
		size := int64(binary.LittleEndian.Uint32(table))
		if size < entryHeader || size > int64(len(table)) {
			break
		}
		if chain := signerOf(table[entryHeader:size], digest); chain != nil {
			chains = append(chains, chain)
		}
		table = table[min((size+7)&^7, int64(len(table))):]
	}
	return chains
}

// signerOf verifies one signature. The library's Verify would need the signed attributes that Sign leaves out.
func signerOf(der, digest []byte) []*x509.Certificate {
	signature, err := authenticode.ParseAuthenticode(der)
	if err != nil || !bytes.Equal(signature.Digest, digest) || len(signature.Pkcs.SignerInfo) != 1 {
		return nil
	}
	var content asn1.RawValue
	if _, err := asn1.Unmarshal(signature.Pkcs.ContentInfo, &content); err != nil {
		return nil
	}
	info, signed := signature.Pkcs.SignerInfo[0], content.Bytes
	if attributes := info.AuthenticatedAttributes; attributes != nil {
		if sum := sha256.Sum256(signed); !bytes.Equal(attributes.MessageDigest, sum[:]) {
			return nil
		}
		signed = attributes.RawBytes
	}
	certs := signature.Pkcs.Certs
	own := slices.IndexFunc(certs, signature.Pkcs.HasCertificate)
	if own < 0 || certs[own].CheckSignature(x509.SHA256WithRSA, signed, info.EncryptedDigest) != nil {
		return nil
	}
	chain := []*x509.Certificate{certs[own]}
	for len(chain) < maxChain {
		next := slices.IndexFunc(certs, func(cert *x509.Certificate) bool {
			return !slices.Contains(chain, cert) && issued(cert, chain[len(chain)-1])
		})
		if next < 0 {
			break
		}
		chain = append(chain, certs[next])
	}
	return chain
}

func issued(issuer, cert *x509.Certificate) bool {
	return bytes.Equal(issuer.RawSubject, cert.RawIssuer) && issuer.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}
