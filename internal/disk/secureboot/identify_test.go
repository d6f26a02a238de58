package secureboot

import (
	"bytes"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestSigningChangesAProgramsSignerAndNotItsCode(t *testing.T) {
	t.Parallel()
	bare := ocitest.Must(Identify(unsigned))
	for _, signer := range []*Signer{company(), namesake()} {
		if id := ocitest.Must(Identify(ocitest.Must(signer.Sign(unsigned)))); id.Code != bare.Code || id.Signer != string(signer.cert.Raw) {
			t.Errorf("signed, it is %x", id)
		}
	}
	altered := bytes.Clone(unsigned)
	altered[1100]++
	if id := ocitest.Must(Identify(altered)); id.Code == bare.Code || id.Signer != "" {
		t.Errorf("altered, it is %x", id)
	}
}
