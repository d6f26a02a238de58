package rpm

import (
	"cmp"
	"crypto"
	"fmt"
	"hash"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Policy says which signatures the target system accepts.
type Policy struct {
	// AllowSHA1 accepts SHA-1, which EL9 and later refuse. MD5 is never accepted.
	AllowSHA1 bool
}

// digestAlgorithms is keyed by OpenPGP's numbers, which headers use too.
var digestAlgorithms = map[uint32]crypto.Hash{
	1: crypto.MD5, 2: crypto.SHA1, 8: crypto.SHA256, 9: crypto.SHA384, 10: crypto.SHA512, 11: crypto.SHA224,
}

func (p Policy) admit(digest crypto.Hash) error {
	if digest == crypto.MD5 || digest == crypto.SHA1 && !p.AllowSHA1 {
		return fmt.Errorf("%w, %s; get a copy that is signed with SHA-256", ErrWeakDigest, digest)
	}
	return nil
}

// VerifyDetached verifies a signature file, such as repomd.xml.asc, over data. One good signature is enough, so that
// keys can be rotated. SHA-1 and MD5 are refused.
func (k *Keyring) VerifyDetached(data, signature []byte) error {
	packets, err := readPGPFile(signature, openpgp.SignatureType)
	if err != nil {
		return altered("the signature cannot be read (%v)", err)
	}
	const maxSignatures = 32
	if len(packets) > maxSignatures {
		return altered("the signature file holds more than the limit of %d signatures", maxSignatures)
	}
	var first error
	for _, p := range packets {
		check, err := k.startCheck(p, Policy{}, packet.SigTypeBinary, packet.SigTypeText)
		if err == nil {
			content := check.sum
			if check.sig.SigType == packet.SigTypeText {
				content = openpgp.NewCanonicalTextHash(content)
			}
			_, _ = content.Write(data)
			err = check.finish("content")
		}
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, fmt.Errorf("%w: the signature file holds no signature", ErrUnsigned))
}

// signatureCheck is a signature by a trusted key, waiting for the signed bytes to be written to sum.
type signatureCheck struct {
	sig    *packet.Signature
	signer signer
	sum    hash.Hash
}

func (k *Keyring) startCheck(p *packet.OpaquePacket, policy Policy, types ...packet.SignatureType) (signatureCheck, error) {
	sig, err := parseSignature(p, policy)
	if err != nil {
		return signatureCheck{}, err
	}
	if !slices.Contains(types, sig.SigType) {
		return signatureCheck{}, altered("the signature is of type %#x, which is not for this content", sig.SigType)
	}
	signer, err := k.signerOf(sig)
	if err != nil {
		return signatureCheck{}, err
	}
	sum, err := sig.PrepareVerify()
	if err != nil {
		return signatureCheck{}, altered("the signature cannot be read (%v)", err)
	}
	return signatureCheck{sig, signer, sum}, nil
}

func (c signatureCheck) finish(what string) error {
	// rpm also checks the signature's copy of the first two digest bytes, which the OpenPGP library does not.
	if c.signer.key.VerifySignature(c.sum, c.sig) != nil || [2]byte(c.sum.Sum(nil)) != c.sig.HashTag {
		return altered("the %s is not what key %s signed", what, c.signer.fingerprint)
	}
	return nil
}

func parseSignature(p *packet.OpaquePacket, policy Policy) (*packet.Signature, error) {
	const shortest = 19
	body := p.Contents
	if p.Tag != packetSignature || len(body) < shortest {
		return nil, altered("what should be a signature is something else")
	}
	var v3Suffix []byte
	if body[0] == 3 && body[1] == 5 {
		body, v3Suffix = v3AsV4(body)
	}
	// The library cannot even parse an MD5 signature, so the policy comes first.
	if err := policy.admit(digestAlgorithms[uint32(body[3])]); err != nil {
		return nil, err
	}
	parsed, err := (&packet.OpaquePacket{Tag: packetSignature, Contents: body}).Parse()
	if err != nil {
		return nil, altered("the signature cannot be read (%v)", err)
	}
	sig, ok := parsed.(*packet.Signature)
	if !ok || sig.IssuerKeyId == nil {
		return nil, altered("the signature names no key")
	}
	if v3Suffix != nil {
		sig.HashSuffix = v3Suffix
	}
	return sig, nil
}

// v3AsV4 converts a version 3 signature to the version 4 layout (RFC 4880, 5.2.2 and 5.2.3), because many vendors'
// packages have one and the library rejects it. Only the suffix that is hashed after the content differs.
func v3AsV4(v3 []byte) (v4, suffix []byte) {
	sigType, created, keyID, algorithms, value := v3[2], v3[3:7], v3[7:15], v3[15:17], v3[17:]
	const creationTime, issuer = 2, 16
	return slices.Concat(
		[]byte{4, sigType}, algorithms,
		[]byte{0, 6, 5, creationTime}, created,
		[]byte{0, 10, 9, issuer}, keyID,
		value), v3[2:7]
}
