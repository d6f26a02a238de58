package sign

import (
	"bytes"
	"context"
	"crypto/elliptic"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bundler/bundler/pkg/store"
)

// notedKey is an encrypted key that has been loaded once with cache.
type notedKey struct {
	path  string
	cache *store.Store
	first *Signer
}

func newNotedKey(t *testing.T, password string) notedKey {
	t.Helper()
	cache, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cache.Close() })
	k := notedKey{path: filepath.Join(t.TempDir(), "a.key"), cache: cache}
	k.generate(t, password)
	k.first = k.mustLoad(t, password)
	return k
}

// generate makes the key as cosign does, with a random salt even if the password is empty.
func (k notedKey) generate(t *testing.T, password string) (public []byte) {
	t.Helper()
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc(notNil([]byte(password))))
	if err := errors.Join(err, os.WriteFile(k.path, private, 0o600)); err != nil {
		t.Fatal(err)
	}
	return public
}

func (k notedKey) load(t *testing.T, password string) (*Signer, error) {
	return LoadLazySigner(t.Context(), k.path, func() ([]byte, error) { return []byte(password), nil }, k.cache)
}

func (k notedKey) mustLoad(t *testing.T, password string) *Signer {
	t.Helper()
	signer, err := k.load(t, password)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func (k notedKey) tag(t *testing.T) string {
	t.Helper()
	block, err := readKey(k.path)
	if err != nil {
		t.Fatal(err)
	}
	return lockedKey{block: block}.tag()
}

func TestAKnownKeyIsDecryptedOnlyForANewSignature(t *testing.T) {
	t.Parallel()
	k := newNotedKey(t, "")
	subjects := []store.Digest{store.BlobOf([]byte("old")).Digest, store.BlobOf([]byte("new")).Digest}
	earlier, _ := k.first.Sign(t.Context(), subjects[0])

	lazy, uses := k.mustLoad(t, ""), 0
	if !lazy.deferred {
		t.Fatal("the key was decrypted again")
	}
	withKey := lazy.sign
	lazy.sign = func(ctx context.Context, message []byte) ([]byte, error) {
		uses++
		return withKey(ctx, message)
	}
	for wantUses, subject := range subjects {
		want, _ := k.first.Sign(t.Context(), subject)
		got, err := lazy.SignAgain(t.Context(), subject, [][]byte{[]byte("damaged"), earlier})
		if err != nil || !bytes.Equal(got, want) || uses != wantUses {
			t.Errorf("after %d uses of the key, want %d: %s, %v", uses, wantUses, got, err)
		}
	}
}

func TestAKnownKeyStillNeedsItsPassword(t *testing.T) {
	t.Parallel()
	k := newNotedKey(t, "sesame")
	for _, wrong := range []string{"", "sesamy"} {
		if _, err := k.load(t, wrong); !errors.Is(err, ErrWrongPassword) {
			t.Errorf("the password %q gives %v", wrong, err)
		}
	}
	_, hasKeyring := volatileSecret()
	if _, noted := k.cache.Tag(k.tag(t)); noted != hasKeyring {
		t.Errorf("noted: %t, but a keyring is there: %t", noted, hasKeyring)
	}
}

func TestTheNoteOfAnotherKeyIsIgnored(t *testing.T) {
	t.Parallel()
	k := newNotedKey(t, "")
	other, _ := k.cache.Tag(k.tag(t))
	public := k.generate(t, "")
	if err := k.cache.SetTag(k.tag(t), other); err != nil {
		t.Fatal(err)
	}
	if got := k.mustLoad(t, "").PublicKey().PEM(); !bytes.Equal(got, public) {
		t.Errorf("the public half is %s, want %s", got, public)
	}
}
