package store

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bundler/bundler/internal/base/failure"
)

const abc Digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestBlobOfMatchesThePublishedVector(t *testing.T) {
	t.Parallel()
	if got := BlobOf([]byte("abc")); got != (Blob{abc, 3}) || got.Digest.Short() != "ba7816bf8f01" {
		t.Errorf("got %v", got)
	}
}

func TestMalformedDigestsAreRefused(t *testing.T) {
	t.Parallel()
	for _, s := range []string{"", abc.Hex(), strings.ToUpper(string(abc)), string(abc) + "0", string(abc[:30]) + "/../" + string(abc[34:])} {
		var d Digest
		if err := json.Unmarshal([]byte(`"`+s+`"`), &d); err == nil {
			t.Errorf("%q was accepted", s)
		}
	}
}

func TestVerifyWithholdsTheEndOfWrongContent(t *testing.T) {
	t.Parallel()
	for content, complaint := range map[string]string{"abc": "", "abd": "checksum mismatch", "ab": "ends after 2", "abcd": "longer"} {
		_, err := io.ReadFull(Verify(iotest.OneByteReader(strings.NewReader(content)), Blob{abc, 3}), make([]byte, 3))
		if complaint == "" && err == nil {
			continue
		}
		if complaint == "" || !errors.Is(err, failure.Verification) || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q: got %v, want %q", content, err, complaint)
		}
	}
}

func FuzzParseDigest(f *testing.F) {
	f.Add(string(abc))
	f.Fuzz(func(t *testing.T, s string) {
		if d, err := ParseDigest(s); err == nil && (len(d.Hex()) != 64 || strings.ContainsAny(d.Hex(), "/.")) {
			t.Errorf("accepted %q", s)
		}
	})
}
