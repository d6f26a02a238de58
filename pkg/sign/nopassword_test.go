package sign

import (
	"bytes"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

func TestAKeyWithNoPasswordOpensWithAndWithoutScrypt(t *testing.T) {
	t.Parallel()
	private, public, err := GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode(private)
	if _, ok := openWithoutPassword(block.Bytes); !ok {
		t.Error("the key needs scrypt")
	}
	if _, err := cryptoutils.UnmarshalPEMToPrivateKey(private, cryptoutils.StaticPasswordFunc([]byte{})); err != nil {
		t.Errorf("Sigstore's library cannot decrypt the key: %v", err)
	}
	path := filepath.Join(t.TempDir(), "a.key")
	if err := os.WriteFile(path, private, 0o600); err != nil {
		t.Fatal(err)
	}
	if signer, err := LoadSigner(t.Context(), path, nil); err != nil || !bytes.Equal(signer.PublicKey().PEM(), public) {
		t.Errorf("loading did not give the same key: %v", err)
	}
	if _, err := LoadSigner(t.Context(), path, func() ([]byte, error) { return []byte("other"), nil }); !errors.Is(err, ErrWrongPassword) {
		t.Errorf("another password gave %v", err)
	}
}

func TestAKeyWithAPasswordNeverOpensWithoutIt(t *testing.T) {
	t.Parallel()
	private, _, err := GenerateKey([]byte("secret"))
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode(private)
	if _, ok := openWithoutPassword(block.Bytes); ok {
		t.Error("the key opened without its password")
	}
}
