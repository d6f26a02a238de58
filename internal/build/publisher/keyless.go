package publisher

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/signature/payload"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Authority verifies keyless signatures against a trusted root. It uses neither the network nor the clock: a
// certificate is judged at the time that a log or a timestamp authority has vouched for.
type Authority struct{ verifier *verify.Verifier }

// NewAuthority reads a trusted root. If that lists transparency logs, or logs of certificates, every signature must
// prove that it is in one.
func NewAuthority(trustedRoot []byte) (*Authority, error) {
	trusted, err := root.NewTrustedRootFromJSON(trustedRoot)
	switch {
	case err != nil:
		return nil, failure.Input.Errorf("it is not a trusted root as `cosign trusted-root create` writes it: %w", err)
	case len(trusted.FulcioCertificateAuthorities()) == 0:
		return nil, failure.Input.Errorf("it lists no certificate authority, so no keyless signature could pass")
	case len(trusted.RekorLogs())+len(trusted.TimestampingAuthorities()) == 0:
		return nil, failure.Input.Errorf("it lists neither a transparency log nor a timestamp authority, so nothing could prove when a signature was made")
	}
	options := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(trusted.RekorLogs()) > 0 {
		options = append(options, verify.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		options = append(options, verify.WithSignedCertificateTimestamps(1))
	}
	verifier, err := verify.NewVerifier(trusted, options...)
	return &Authority{verifier}, err
}

func (a *Authority) verify(rule profile.VerifyRule, one candidate, subject store.Digest) (lock.Signer, error) {
	identity, err := verify.NewShortCertificateIdentity(rule.Issuer, "", "", rule.WholeIdentity())
	if err != nil {
		return lock.Signer{}, err
	}
	signed, content, err := one.keyless(subject)
	if err != nil {
		return lock.Signer{}, err
	}
	result, err := a.verifier.Verify(signed, verify.NewPolicy(content, verify.WithCertificateIdentity(identity)))
	switch {
	case err != nil:
		return lock.Signer{}, err
	case result.Statement != nil && result.Statement.GetPredicateType() != sign.PredicateType:
		return lock.Signer{}, fmt.Errorf("an attestation (%.80q) is not a signature", result.Statement.GetPredicateType())
	}
	certificate := result.Signature.Certificate
	return lock.Signer{Issuer: certificate.Issuer, Identity: certificate.SubjectAlternativeName}, nil
}

var errNoCertificate = errors.New("a signature was made with a key, and has no certificate")

// keyless returns the signature as a Sigstore bundle, and what that must cover in order to be one of subject.
func (one candidate) keyless(subject store.Digest) (*bundle.Bundle, verify.ArtifactPolicyOption, error) {
	if one.Legacy {
		var claim payload.SimpleContainerImage
		if json.Unmarshal(one.data, &claim) != nil || claim.Critical.Type != payload.CosignSignatureType || claim.Critical.Image.DockerManifestDigest != string(subject) {
			return nil, nil, errors.New("a signature is for other content")
		}
		signed, err := legacyBundle(one)
		return signed, verify.WithArtifact(bytes.NewReader(one.data)), err
	}
	var signed bundle.Bundle
	if err := signed.UnmarshalJSON(one.data); err != nil {
		return nil, nil, fmt.Errorf("a signature is not a Sigstore bundle: %w", err)
	}
	if signed.GetVerificationMaterial().GetPublicKey() != nil {
		return nil, nil, errNoCertificate
	}
	sum, err := hex.DecodeString(subject.Hex())
	return &signed, verify.WithArtifactDigest("sha256", sum), err
}
