package secureboot

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// unsigned ends at an odd length, as a program with a symbol table may.
var unsigned = append(fakeos.PE(rke2.AMD64), "end"...)

func list(kind string, entry []byte) []byte {
	sizes := [3]uint32{uint32(listHeader + guidSize + len(entry)), 0, uint32(guidSize + len(entry))}
	return slices.Concat(ocitest.Must(binary.Append([]byte(kind), binary.LittleEndian, sizes)), make([]byte, guidSize), entry)
}

func certList(s *Signer) []byte { return list(listOfCertificates, s.cert.Raw) }

func variable(value []byte) *fstest.MapFile {
	return &fstest.MapFile{Data: append(make([]byte, attributesSize), value...)}
}

func firmware(db, dbx []byte) fstest.MapFS {
	efivars := fstest.MapFS{"SecureBoot-" + globalGUID: variable([]byte{1}), "db-" + databaseGUID: variable(db)}
	if dbx != nil {
		efivars["dbx-"+databaseGUID] = variable(dbx)
	}
	return efivars
}

func hashList(t *testing.T, image []byte) []byte {
	program, _, err := parseProgram(image)
	if err != nil {
		t.Fatal(err)
	}
	return list(listOfProgramHashes, program.Hash(crypto.SHA256))
}

func TestWithoutSecureBootAnythingIsAdmitted(t *testing.T) {
	t.Parallel()
	for _, efivars := range []fstest.MapFS{{}, {"SecureBoot-" + globalGUID: variable([]byte{0})}} {
		if err := Admits(efivars, unsigned); err != nil {
			t.Error(err)
		}
	}
}

func TestAProgramIsJudgedAsFirmwareWould(t *testing.T) {
	t.Parallel()
	signed := ocitest.Must(company().Sign(unsigned))
	altered, forged := bytes.Clone(signed), bytes.Clone(signed)
	altered[1100]++
	forged[len(forged)-20]++
	chained := ocitest.Must((&Signer{release().key, release().cert, []*x509.Certificate{department().cert}}).Sign(unsigned))
	// Other programs sign with attributes, and add to the signatures that there are.
	program, _, _ := parseProgram(unsigned)
	ocitest.Must(program.Sign(namesake().key, namesake().cert))
	ocitest.Must(program.Sign(company().key, company().cert))
	trusted, certHash := certList(company()), sha256.Sum256(company().cert.RawTBSCertificate)

	for name, c := range map[string]struct {
		image, db, dbx []byte
		refusal        string
	}{
		"enrolled":             {signed, trusted, nil, ""},
		"among others":         {signed, slices.Concat(list("an unknown type.", []byte("x")), list(listOfCertificates, []byte("x")), certList(namesake()), trusted), certList(namesake()), ""},
		"by its hash":          {unsigned, hashList(t, unsigned), nil, ""},
		"through a chain":      {chained, trusted, nil, ""},
		"by its own leaf":      {chained, certList(release()), nil, ""},
		"by a second signer":   {program.Bytes(), trusted, nil, ""},
		"unsigned":             {unsigned, trusted, nil, "it is not signed; build it with --secure-boot-key"},
		"altered":              {altered, trusted, nil, "does not match"},
		"a damaged signature":  {forged, trusted, nil, "does not match"},
		"a namesake":           {signed, certList(namesake()), nil, "CN=company, which is not enrolled"},
		"a link missing":       {ocitest.Must(release().Sign(unsigned)), trusted, nil, "CN=release, which is not enrolled"},
		"revoked":              {signed, trusted, trusted, "is revoked"},
		"a revoked issuer":     {chained, trusted, certList(department()), "is revoked"},
		"revoked by a hash":    {signed, trusted, list(listOfCertificateHashes, append(certHash[:], make([]byte, 16)...)), "is revoked"},
		"the program, revoked": {signed, trusted, hashList(t, unsigned), "its hash is revoked"},
		"cut short":            {signed[:len(signed)-1], trusted, nil, "not at its end"},
		"no program":           {[]byte("text"), trusted, nil, "not a 64-bit EFI program"},
	} {
		err := Admits(firmware(c.db, c.dbx), c.image)
		if c.refusal == "" && err != nil || c.refusal != "" && (!errors.Is(err, failure.Verification) || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: got %v; want %q", name, err, c.refusal)
		}
	}
	if err := Admits(firmware(trusted[:100], nil), signed); err == nil || !strings.Contains(err.Error(), "db is malformed") {
		t.Errorf("half a db: %v", err)
	}
}

func TestSigningReplacesAnEarlierSignature(t *testing.T) {
	t.Parallel()
	first := ocitest.Must(namesake().Sign(unsigned))
	kept := bytes.Clone(first)
	if !bytes.Equal(ocitest.Must(company().Sign(first)), ocitest.Must(company().Sign(unsigned))) || !bytes.Equal(first, kept) {
		t.Error("the earlier signature shows, or the input was changed")
	}
	if same, err := (*Signer)(nil).Sign(first); err != nil || !bytes.Equal(same, kept) {
		t.Errorf("no signer changed the program, or %v", err)
	}
}

func FuzzAdmits(f *testing.F) {
	f.Add(ocitest.Must(company().Sign(unsigned)), certList(namesake()))
	f.Add(unsigned, list(listOfCertificateHashes, []byte("short")))
	f.Fuzz(func(t *testing.T, image, dbx []byte) {
		if Admits(firmware(certList(release()), dbx), image) == nil {
			t.Error("admitted a program that the enrolled key never signed")
		}
	})
}
