package sign

import (
	"context"
	"encoding/json"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Attestation is a statement about some content, such as how it was built. It never counts as a signature of it.
type Attestation struct {
	Subjects []Subject
	// PredicateType is the URI that says how to read Predicate.
	PredicateType string
	Predicate     json.RawMessage
}

// Subject is content that an Attestation is about.
type Subject struct {
	Name   string
	Digest store.Digest
}

// Attest returns a Sigstore bundle with the signed attestation, as `cosign attest` makes it without a transparency log.
// earlier is as for SignAgain, and may be nil.
func (s *Signer) Attest(ctx context.Context, a Attestation, earlier [][]byte) ([]byte, error) {
	if a.PredicateType == "" || a.PredicateType == PredicateType || len(a.Subjects) == 0 {
		return nil, failure.Input.Errorf("an attestation needs a subject, and a predicate type other than that of signatures")
	}
	said := statement{Type: statementType, PredicateType: a.PredicateType, Predicate: a.Predicate}
	for _, subject := range a.Subjects {
		named, err := resourceOf(subject.Digest, nil)
		if err != nil {
			return nil, err
		}
		named.Name = subject.Name
		said.Subject = append(said.Subject, named)
	}
	return s.signStatement(ctx, said, earlier)
}

// VerifyAttestation checks that a Sigstore bundle is k's attestation about subject, and returns it.
func (k *PublicKey) VerifyAttestation(bundle []byte, subject store.Digest) (Attestation, error) {
	var b sigstoreBundle
	if json.Unmarshal(bundle, &b) != nil || b.Envelope == nil {
		return Attestation{}, failure.Verification.Errorf("the attestation is not a Sigstore bundle with an envelope")
	}
	s, err := k.openEnvelope(b.Envelope)
	switch {
	case err != nil:
		return Attestation{}, err
	case s.PredicateType == PredicateType:
		return Attestation{}, failure.Verification.Errorf("key %s made a signature, which is not an attestation", k.ID())
	case s.find(subject) < 0:
		return Attestation{}, k.otherSubject(subject)
	}
	a := Attestation{PredicateType: s.PredicateType, Predicate: s.Predicate}
	for _, named := range s.Subject {
		a.Subjects = append(a.Subjects, Subject{named.Name, store.Digest("sha256:" + named.Digest.SHA256)})
	}
	return a, nil
}

// ClaimedStatement returns the in-toto statement in a Sigstore bundle, or nil. Nothing about it is verified.
func ClaimedStatement(bundle []byte) json.RawMessage {
	var b sigstoreBundle
	if json.Unmarshal(bundle, &b) != nil || b.Envelope == nil || !json.Valid(b.Envelope.Payload) {
		return nil
	}
	return b.Envelope.Payload
}
