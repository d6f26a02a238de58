package recoverykey

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestAKeyOpensAsItIsTypedAndAsItWasSaved(t *testing.T) {
	t.Parallel()
	const key = "correct horse battery staple"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(key+"\r\n", ""), "\x00") + "\x00"
	for saved, want := range map[string][]string{key: {key}, utf16: {key, utf16}} {
		got := ocitest.Must(Read("-", strings.NewReader(saved))).Keys
		if len(got) != len(want) {
			t.Fatalf("%q has %d slots", saved, len(got))
		}
		for i, slot := range got {
			if kdf := slot.KDF; !bytes.Equal(slot.Key, argon2.IDKey([]byte(want[i]), kdf.Salt, kdf.Time, kdf.Memory, kdf.CPUs, 64)) {
				t.Errorf("slot %d of %q is not for %q", i, saved, want[i])
			}
		}
	}
}

func TestAnUnsuitableKeyIsRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for saved, reason := range map[string]string{
		"":                            "too easy to guess",
		"hunter2-and-more\n":          "too easy to guess",
		"hunter2!hunter2!hunter2!":    "too easy to guess",
		"hunterhhhhhhhhhhhhhhhhhhhhh": "too easy to guess",
		"hunter2 on the first line\nand a second": "one line",
		"hunter2 with a key that says grüß dich":  "printable ASCII",
		strings.Repeat("hunter2", 40):             "more than 256 characters",
		strings.Repeat("hunter2", 4000):           "cannot be read",
	} {
		_, err := Read("-", strings.NewReader(saved))
		if expect.Error(t, err, failure.Input, reason, "openssl rand"); err != nil && strings.Contains(err.Error(), "hunter") {
			t.Errorf("the key is in %q", err)
		}
	}
}
