package secureboot

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/foxboron/go-uefi/authenticode"

	"github.com/bundler/bundler/internal/base/failure"
)

// Admits returns nil if Secure Boot is off, or if the firmware's db allows the EFI program and its dbx does not forbid
// it. efivars is /sys/firmware/efi/efivars. If it has no SecureBoot variable, Secure Boot is off.
func Admits(efivars fs.FS, image []byte) error {
	state, err := readVariable(efivars, "SecureBoot-"+globalGUID)
	if err != nil || len(state) == 0 || state[0] == 0 {
		return err
	}
	db, errDB := readDatabase(efivars, "db")
	dbx, errDBX := readDatabase(efivars, "dbx")
	if err := errors.Join(errDB, errDBX); err != nil {
		return err
	}
	if err := judge(db, dbx, image); err != nil {
		return failure.Verification.Errorf("this machine has Secure Boot on, and its firmware would not start the kernel image: %w", err)
	}
	return nil
}

func judge(db, dbx database, image []byte) error {
	const remedy = "build it with --secure-boot-key and --secure-boot-cert, and a certificate that the firmware's db holds"
	program, table, err := parseProgram(image)
	if err != nil {
		return err
	}
	digest := program.Hash(crypto.SHA256)
	if slices.Contains(dbx.programHashes, string(digest)) {
		return errors.New("its hash is revoked in dbx; use another version")
	}
	allowed, refusal := slices.Contains(db.programHashes, string(digest)), errors.New("it is not signed")
	if len(table) > 0 {
		refusal = errors.New("its signature does not match it")
	}
	for _, chain := range signers(table, digest) {
		if dbx.covers(chain) {
			return fmt.Errorf("the certificate of its signer, %s, is revoked in dbx; %s", chain[0].Subject, remedy)
		}
		allowed = allowed || db.covers(chain)
		refusal = fmt.Errorf("it is signed by %s, which is not enrolled", chain[0].Subject)
	}
	if !allowed {
		return fmt.Errorf("%w; %s", refusal, remedy)
	}
	return nil
}

// covers reports whether d lists a certificate of the chain, or the issuer of one.
// Like firmware, which has no clock to trust, it ignores their dates.
func (d database) covers(chain []*x509.Certificate) bool {
	return slices.ContainsFunc(chain, func(cert *x509.Certificate) bool {
		sum := sha256.Sum256(cert.RawTBSCertificate)
		return slices.Contains(d.certHashes, string(sum[:])) ||
			slices.ContainsFunc(d.certs, func(listed *x509.Certificate) bool { return listed.Equal(cert) || issued(listed, cert) })
	})
}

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
