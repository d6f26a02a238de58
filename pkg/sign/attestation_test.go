package sign_test

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnAttestationAndASignatureNeverPassForEachOther(t *testing.T) {
	t.Parallel()
	signer, subject := ocitest.NewSigner(t), store.BlobOf([]byte("bundle")).Digest
	said := sign.Attestation{Subjects: []sign.Subject{{Name: "edge", Digest: subject}}, PredicateType: "https://example.com/scan", Predicate: []byte(`{"a":"<&>"}`)}
	key, attested := signer.PublicKey(), ocitest.Must(signer.Attest(t.Context(), said, nil))
	if got := ocitest.Must(key.VerifyAttestation(attested, subject)); string(got.Predicate) != string(said.Predicate) || got.Subjects[0] != said.Subjects[0] {
		t.Errorf("got %+v", got)
	}
	expect.Error(t, key.Verify(attested, subject), failure.Verification, "not a signature")
	_, err := key.VerifyAttestation(ocitest.Must(signer.Sign(t.Context(), subject)), subject)
	expect.Error(t, err, failure.Verification, "not an attestation")
	_, err = key.VerifyAttestation(attested, store.BlobOf(nil).Digest)
	expect.Error(t, err, failure.Verification, "other content")
	_, err = ocitest.NewSigner(t).PublicKey().VerifyAttestation(attested, subject)
	expect.Error(t, err, failure.Verification, "does not match")
	said.PredicateType = sign.PredicateType
	_, err = signer.Attest(t.Context(), said, nil)
	expect.Error(t, err, failure.Input, "other than that of signatures")
}
