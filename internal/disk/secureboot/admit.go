package secureboot

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"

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
