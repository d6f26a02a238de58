package rpm_test

import (
	"bytes"
	"crypto"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

// must is for fixtures, which fail only if the test itself is wrong.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func written(write func(io.Writer) error) []byte {
	var out bytes.Buffer
	check(write(&out))
	return out.Bytes()
}

var (
	vendor   = must(rpmrepo.NewKey("Vendor"))
	stranger = must(rpmrepo.NewKey("Stranger"))
	trusted  = must(rpm.ParseKeys(vendor.Public()))
)

func wantError(t *testing.T, what string, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q with %q", what, err, kind, text)
	}
}

func TestKeysReadTheSameHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	a, b := string(vendor.Public()), string(stranger.Public())
	binary := func(text string) string {
		return string(must(io.ReadAll(must(armor.Decode(strings.NewReader(text))).Body)))
	}
	want := rpm.Merge(must(rpm.ParseKeys([]byte(b))), trusted)
	if got := want.Fingerprints(); !slices.Equal(got, slices.Sorted(slices.Values([]string{vendor.Fingerprint(), stranger.Fingerprint()}))) {
		t.Errorf("fingerprints: %v", got)
	}
	for name, file := range map[string]string{
		"two blocks":       a + b,
		"repeated":         b + a + b,
		"no final newline": strings.TrimSpace(a) + strings.TrimSpace(b),
		"CRLF and BOM":     "\uFEFF" + strings.ReplaceAll(a+b, "\n", "\r\n"),
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + b)),
		"text around":      "Our keys:\n\n" + a + "\npub 4096R\n" + b + "Thanks.",
		"indented":         strings.ReplaceAll("\n"+a+b, "\n", "\n  "),
		"binary":           binary(a) + binary(b),
		"our own":          string(want.Armored()),
	} {
		if got, err := rpm.ParseKeys([]byte(file)); err != nil || !bytes.Equal(got.Armored(), want.Armored()) {
			t.Errorf("%s: another keyring, or %v", name, err)
		}
	}
}

func TestOnlyThePinnedKeyIsTrusted(t *testing.T) {
	t.Parallel()
	both := must(rpm.ParseKeys(slices.Concat(vendor.Public(), stranger.Public())))
	pinned, ok := both.Only(strings.ToLower(vendor.Fingerprint()))
	if !ok || !bytes.Equal(pinned.Armored(), trusted.Armored()) {
		t.Fatalf("got %v, %t", pinned.Fingerprints(), ok)
	}
	signature := must(stranger.Sign(nil))
	if err := both.VerifyDetached(nil, signature); err != nil {
		t.Error(err)
	}
	wantError(t, "other key", pinned.VerifyDetached(nil, signature), failure.Verification, stranger.Fingerprint()[24:])
	if _, ok := both.Only(vendor.Fingerprint()[24:]); ok {
		t.Error("a key ID passed for a fingerprint")
	}
}

// longAgo makes keys and signatures that expired a day after they were made.
var longAgo = &packet.Config{
	Algorithm: packet.PubKeyAlgoEdDSA, DefaultHash: crypto.SHA256, KeyLifetimeSecs: 86400, SigLifetimeSecs: 86400,
	Time: func() time.Time { return time.Unix(1e9, 0) },
}

func TestUnusableKeyFilesAreRefused(t *testing.T) {
	t.Parallel()
	entity := must(openpgp.NewEntity("Old", "", "", longAgo))
	private := written(func(w io.Writer) error { return entity.SerializePrivate(w, longAgo) })
	renamed := bytes.Replace(written(entity.Serialize), []byte("Old"), []byte("New"), 1)
	for text, file := range map[string][]byte{
		"no OpenPGP public key": must(vendor.Sign(nil)),
		"not an OpenPGP":        []byte("<html>Not found</html>"),
		"private key":           private,
		"no END line":           vendor.Public()[:200],
		"self-signature":        renamed,
		"limit of 4 MiB":        make([]byte, 5<<20),
	} {
		_, err := rpm.ParseKeys(file)
		wantError(t, text, err, failure.Input, text)
	}
	check(entity.RevokeKey(packet.KeyRetired, "", longAgo))
	_, err := rpm.ParseKeys(written(entity.Serialize))
	wantError(t, "revoked", err, rpm.ErrRevoked, "key ")
}

func TestAnExpiredSubkeyVerifiesUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	entity := must(openpgp.NewEntity("Old", "", "", longAgo))
	check(entity.AddSigningSubkey(longAgo))
	signature := written(func(w io.Writer) error { return openpgp.DetachSign(w, entity, strings.NewReader("index"), longAgo) })
	before := must(rpm.ParseKeys(written(entity.Serialize)))
	if err := before.VerifyDetached([]byte("index"), signature); err != nil {
		t.Error(err)
	}
	check(entity.RevokeSubkey(&entity.Subkeys[1], packet.KeyCompromised, "", longAgo))
	after := must(rpm.ParseKeys(written(entity.Serialize)))
	for _, keys := range []*rpm.Keyring{after, rpm.Merge(before, after)} {
		wantError(t, "revoked", keys.VerifyDetached([]byte("index"), signature), rpm.ErrRevoked, "subkey")
	}
}

func TestMetadataEditedAfterSigningIsRefused(t *testing.T) {
	t.Parallel()
	index := []byte("<repomd/>")
	good, foreign := must(vendor.Sign(index)), must(stranger.Sign(index))
	if err := trusted.VerifyDetached(index, slices.Concat(foreign, good)); err != nil {
		t.Errorf("signed by two keys: %v", err)
	}
	wantError(t, "edited", trusted.VerifyDetached([]byte("<repomd />"), good), rpm.ErrAltered, vendor.Fingerprint())
	wantError(t, "empty", trusted.VerifyDetached(index, nil), rpm.ErrUnsigned, "no signature")
	wantError(t, "web page", trusted.VerifyDetached(index, []byte("<html>")), rpm.ErrAltered, "cannot be read")
	wantError(t, "many", trusted.VerifyDetached(index, bytes.Repeat(good, 33)), rpm.ErrAltered, "limit")
}

func TestRanchersKeyHasThePinnedFingerprint(t *testing.T) {
	t.Parallel()
	got := must(rpm.ParseKeys(realdata.Read(t, "rpm/rancher-public.key"))).Fingerprints()
	if !slices.Equal(got, []string{"C8CFF216455126E9B9C918BE925EA29AE257814A"}) {
		t.Error(got)
	}
}

func FuzzKeysAndSignatures(f *testing.F) {
	f.Add(vendor.Public())
	f.Add(must(vendor.Sign([]byte("signed"))))
	f.Add(written(must(openpgp.NewEntity("Old", "", "", longAgo)).Serialize))
	f.Fuzz(func(t *testing.T, data []byte) {
		if trusted.VerifyDetached([]byte("never signed"), data) == nil {
			t.Error("verified")
		}
		if keys, err := rpm.ParseKeys(data); err == nil {
			if again, err := rpm.ParseKeys(keys.Armored()); err != nil || !bytes.Equal(again.Armored(), keys.Armored()) {
				t.Errorf("reads back as another keyring, or %v", err)
			}
		}
	})
}
