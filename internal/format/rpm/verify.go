package rpm

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Tags of the signature header.
const (
	tagHeaderDSA    tag = 267 // and every other algorithm but RSA
	tagHeaderRSA    tag = 268
	tagHeaderSHA1   tag = 269
	tagHeaderSHA256 tag = 273
	tagRPM6         tag = 278
	tagWholeRSA     tag = 1002
	tagWholeMD5     tag = 1004
	tagWholeDSA     tag = 1005
)

// Verified is a package whose header and payload are as a trusted key signed them.
type Verified struct {
	// Package comes from the signed header. Compare it with the request, since any signed package would verify.
	Package Package
	// Signer is the primary key's fingerprint, also when a subkey signed.
	Signer string
}

// VerifyPackage verifies a package as it streams it. As in rpm, every signature and digest in it must be valid.
func VerifyPackage(r io.Reader, keys *Keyring, policy Policy) (Verified, error) {
	signatures, main, err := readHeaders(r)
	if err != nil {
		return Verified{}, err
	}
	pkg, err := main.identity()
	if err != nil {
		return Verified{}, err
	}
	v := verifier{signatures: signatures, main: main, keys: keys, policy: policy}
	var verified Verified
	if verified.Signer, err = v.verify(r); err == nil {
		verified.Package, err = main.describe(pkg)
	}
	if err != nil {
		return Verified{}, fmt.Errorf("%s: %w", pkg.NEVRA(), err)
	}
	return verified, nil
}

type verifier struct {
	signatures, main header
	keys             *Keyring
	policy           Policy
}

func (v verifier) verify(payload io.Reader) (signer string, err error) {
	if err := v.checkHeaderDigests(); err != nil {
		return "", err
	}
	overHeader, err := v.startChecks(tagHeaderRSA, tagHeaderDSA)
	if err != nil {
		return "", err
	}
	overWhole, err := v.startChecks(tagWholeRSA, tagWholeDSA)
	if err != nil {
		return "", err
	}
	switch {
	case len(overWhole) > 0:
		signer = overWhole[0].signer.fingerprint
	case len(overHeader) > 0 && v.main.has(tagPayloadDigest):
		signer = overHeader[0].signer.fingerprint
	case len(overHeader) > 0:
		return "", fmt.Errorf("payload %w: the signed header holds no digest of it; sign the package with rpmsign --addsign --rpmv3", ErrUnsigned)
	case v.signatures.has(tagRPM6):
		return "", fmt.Errorf("%w in a form that rpm 4 reads; sign it with rpmsign --addsign --rpmv4", ErrUnsigned)
	default:
		return "", fmt.Errorf("%w; get a signed copy, or sign it with rpmsign --addsign", ErrUnsigned)
	}
	for _, check := range overHeader {
		if err := check.finish("header"); err != nil {
			return "", err
		}
	}
	return signer, v.checkPayload(payload, overWhole)
}

// checkHeaderDigests adds no security, as these are unsigned. But rpm would reject a wrong one at the site.
func (v verifier) checkHeaderDigests() error {
	for t, function := range map[tag]crypto.Hash{tagHeaderSHA1: crypto.SHA1, tagHeaderSHA256: crypto.SHA256} {
		if v.signatures.has(t) && !hasDigest(v.hashHeader(function.New()), v.signatures.text(t)) {
			return altered("the header does not match its digest")
		}
	}
	return nil
}

func (v verifier) startChecks(tags ...tag) ([]signatureCheck, error) {
	var checks []signatureCheck
	for _, t := range tags {
		stored, ok := v.signatures.values[t]
		if !ok {
			continue
		}
		rest := bytes.NewReader(stored.data)
		p, err := packet.NewOpaqueReader(rest).Next()
		if err != nil || rest.Len() > 0 || stored.kind != typeBinary {
			return nil, altered("a signature is malformed")
		}
		check, err := v.keys.startCheck(p, v.policy, packet.SigTypeBinary)
		if err != nil {
			return nil, err
		}
		v.hashHeader(check.sum)
		checks = append(checks, check)
	}
	return checks, nil
}

func (v verifier) checkPayload(payload io.Reader, overWhole []signatureCheck) error {
	digests, err := v.payloadDigests()
	if err != nil {
		return err
	}
	var sums []io.Writer
	for _, digest := range digests {
		sums = append(sums, digest.sum)
	}
	for _, check := range overWhole {
		sums = append(sums, check.sum)
	}
	if _, err := io.Copy(io.MultiWriter(sums...), payload); err != nil {
		return err
	}
	for _, digest := range digests {
		if !hasDigest(digest.sum, digest.want) {
			return altered("the payload does not match its digest")
		}
	}
	for _, check := range overWhole {
		if err := check.finish("payload"); err != nil {
			return err
		}
	}
	return nil
}

type pendingDigest struct {
	sum  hash.Hash
	want string
}

func (v verifier) payloadDigests() ([]pendingDigest, error) {
	var digests []pendingDigest
	if v.main.has(tagPayloadDigest) {
		function := crypto.SHA256
		if id := v.main.numbers(tagPayloadDigestType); len(id) > 0 {
			function = digestAlgorithms[id[0]]
			if function == 0 {
				return nil, altered("the payload's digest is of unknown type %d", id[0])
			}
		}
		if err := v.policy.admit(function); err != nil {
			return nil, err
		}
		digests = append(digests, pendingDigest{function.New(), v.main.text(tagPayloadDigest)})
	}
	// Like the header's digests, this is checked only because rpm will.
	if stored, ok := v.signatures.values[tagWholeMD5]; ok {
		digests = append(digests, pendingDigest{v.hashHeader(crypto.MD5.New()), hex.EncodeToString(stored.data)})
	}
	return digests, nil
}

func (v verifier) hashHeader(sum hash.Hash) hash.Hash {
	_, _ = sum.Write(v.main.raw)
	return sum
}

func hasDigest(sum hash.Hash, want string) bool {
	return strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), want)
}
