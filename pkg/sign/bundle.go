package sign

import (
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// MediaType is the type of the Sigstore bundles that Sign makes.
	MediaType = "application/vnd.dev.sigstore.bundle.v0.3+json"
	// PredicateType tells cosign's signatures from attestations, which have the same envelope.
	PredicateType = "https://sigstore.dev/cosign/sign/v1"

	bundleTypePrefix = "application/vnd.dev.sigstore.bundle"
	payloadType      = "application/vnd.in-toto+json"
	statementType    = "https://in-toto.io/Statement/v1"
	legacyType       = "cosign container image signature"

	// Sigstore allows only one signature. The limit exists because trying each costs a public-key operation.
	maxEnvelopeSignatures = 16
)

type sigstoreBundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope *envelope         `json:"dsseEnvelope,omitempty"`
	Message  *messageSignature `json:"messageSignature,omitempty"`
}

type envelope struct {
	Payload     []byte              `json:"payload"`
	PayloadType string              `json:"payloadType"`
	Signatures  []envelopeSignature `json:"signatures"`
}

type envelopeSignature struct {
	Sig []byte `json:"sig"`
}

// message is what DSSE signs: its "pre-authentication encoding".
func (e *envelope) message() []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
}

type messageSignature struct {
	Digest struct {
		Algorithm string `json:"algorithm"`
	} `json:"messageDigest"`
	Signature []byte `json:"signature"`
}

type statement struct {
	Type          string          `json:"_type"`
	Subject       []resource      `json:"subject"`
	PredicateType string          `json:"predicateType"`
	Predicate     json.RawMessage `json:"predicate,omitempty"`
}

type resource struct {
	Name   string `json:"name,omitempty"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

// Sign returns a Sigstore bundle that signs subject, as `cosign sign` makes it without a transparency log. A key from a
// file always gives the same bytes.
func (s *Signer) Sign(ctx context.Context, subject store.Digest) ([]byte, error) {
	return s.SignAgain(ctx, subject, nil)
}

// SignAgain is Sign for a subject that may have been signed before. If one of the Sigstore bundles in earlier has a
// valid signature of it by this key, a Signer from LoadLazySigner uses that, and leaves its key encrypted.
func (s *Signer) SignAgain(ctx context.Context, subject store.Digest, earlier [][]byte) ([]byte, error) {
	return s.signSubject(ctx, subject, nil, earlier)
}

func (s *Signer) signSubject(ctx context.Context, subject store.Digest, annotations map[string]string, earlier [][]byte) ([]byte, error) {
	named, err := resourceOf(subject, annotations)
	if err != nil {
		return nil, err
	}
	return s.signStatement(ctx, statement{Type: statementType, Subject: []resource{named}, PredicateType: PredicateType}, earlier)
}

func (s *Signer) signStatement(ctx context.Context, said statement, earlier [][]byte) ([]byte, error) {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	// A predicate keeps its characters, so that it comes out as it went in.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(said); err != nil {
		return nil, failure.Input.Mark(err)
	}
	signed := &envelope{Payload: bytes.TrimSpace(payload.Bytes()), PayloadType: payloadType}
	signature, err := s.signOrReuse(ctx, signed.message(), earlier)
	if err != nil {
		return nil, failure.Input.Errorf("signing with key %s: %w", s.public.ID(), err)
	}
	// A KMS may have rotated the key, or use a padding that no verifier expects.
	if !s.public.signed(signed.message(), signature) {
		return nil, failure.Verification.Errorf("the signature made with key %s does not match its public half; use an ECDSA, Ed25519 or RSA PKCS#1 v1.5 key at a fixed version", s.public.ID())
	}
	signed.Signatures = []envelopeSignature{{Sig: signature}}
	bundle := sigstoreBundle{MediaType: MediaType, Envelope: signed}
	fingerprint := s.public.fingerprint()
	bundle.Material.PublicKey.Hint = base64.StdEncoding.EncodeToString(fingerprint[:])
	return json.Marshal(bundle)
}

// ClaimedKeyID returns the ID of the key that a Sigstore bundle names as its signer, or "". The claim is not verified.
func ClaimedKeyID(bundle []byte) string {
	var b sigstoreBundle
	if json.Unmarshal(bundle, &b) != nil {
		return ""
	}
	hint, err := base64.StdEncoding.DecodeString(b.Material.PublicKey.Hint)
	if err != nil || len(hint) != sha256.Size {
		return ""
	}
	return keyID([sha256.Size]byte(hint))
}

// Verify checks that a Sigstore bundle is k's signature of subject. The bundle may come from Sign, from `cosign sign`,
// or from `cosign sign-blob` over the bytes that have the digest subject. An attestation is not a signature.
func (k *PublicKey) Verify(bundle []byte, subject store.Digest) error {
	if _, err := store.ParseDigest(string(subject)); err != nil {
		return failure.Verification.Mark(err)
	}
	var b sigstoreBundle
	switch err := json.Unmarshal(bundle, &b); {
	case err != nil:
		return failure.Verification.Errorf("the signature is not a Sigstore bundle: %w", err)
	case !strings.HasPrefix(b.MediaType, bundleTypePrefix):
		return failure.Verification.Errorf("the signature is not a Sigstore bundle: its media type is %.80q", b.MediaType)
	case b.Envelope != nil && b.Message == nil:
		return k.verifyEnvelope(b.Envelope, subject)
	case b.Message != nil && b.Envelope == nil:
		return k.verifyMessage(b.Message, subject)
	}
	return failure.Verification.Errorf("the Sigstore bundle must hold either an envelope or a message signature")
}

func (k *PublicKey) verifyEnvelope(e *envelope, subject store.Digest) error {
	s, err := k.openEnvelope(e)
	switch {
	case err != nil:
		return err
	case s.PredicateType != PredicateType:
		return failure.Verification.Errorf("key %s made an attestation (%.80q), which is not a signature", k.ID(), s.PredicateType)
	case s.find(subject) < 0:
		return k.otherSubject(subject)
	}
	return nil
}

// openEnvelope returns the statement that k has signed.
func (k *PublicKey) openEnvelope(e *envelope) (s statement, _ error) {
	if len(e.Signatures) > maxEnvelopeSignatures {
		return s, failure.Verification.Errorf("the envelope holds more than %d signatures", maxEnvelopeSignatures)
	}
	message := e.message()
	switch {
	case !slices.ContainsFunc(e.Signatures, func(s envelopeSignature) bool { return k.signed(message, s.Sig) }):
		return s, k.mismatch()
	case e.PayloadType != payloadType:
		return s, failure.Verification.Errorf("key %s signed a payload of type %.80q, not an in-toto statement", k.ID(), e.PayloadType)
	case json.Unmarshal(e.Payload, &s) != nil || !strings.HasPrefix(s.Type, "https://in-toto.io/Statement/"):
		return s, failure.Verification.Errorf("key %s signed something other than an in-toto statement", k.ID())
	}
	return s, nil
}

func (k *PublicKey) verifyMessage(m *messageSignature, subject store.Digest) error {
	if m.Digest.Algorithm != "SHA2_256" {
		return failure.Verification.Errorf("the signature is over a %.20q hash, which cannot be compared with %s; sign with `cosign sign`, or with an ECDSA P-256 or RSA key", m.Digest.Algorithm, subject)
	}
	want, err := hex.DecodeString(subject.Hex())
	if err != nil || !k.signedSum(crypto.SHA256, want, m.Signature) {
		return k.mismatch()
	}
	return nil
}

// VerifyLegacy checks a signature of the kind that cosign stores under a .sig tag: payload is the layer, and signature
// its annotation, decoded from base64.
func (k *PublicKey) VerifyLegacy(payload, signature []byte, subject store.Digest) error {
	if !k.signed(payload, signature) {
		return k.mismatch()
	}
	var claim struct {
		Critical struct {
			Type  string `json:"type"`
			Image struct {
				Digest store.Digest `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
	}
	switch {
	case json.Unmarshal(payload, &claim) != nil || claim.Critical.Type != legacyType || claim.Critical.Image.Digest == "":
		return failure.Verification.Errorf("key %s signed something other than a %s", k.ID(), legacyType)
	case claim.Critical.Image.Digest != subject:
		return k.otherSubject(subject)
	}
	return nil
}

func (k *PublicKey) mismatch() error {
	return failure.Verification.Errorf("the signature does not match key %s", k.ID())
}

func (k *PublicKey) otherSubject(subject store.Digest) error {
	return failure.Verification.Errorf("the signature by key %s is for other content, not for %s", k.ID(), subject)
}
