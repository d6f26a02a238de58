package diskfile

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

func TestTheSparseDigestIsAsDocumented(t *testing.T) {
	t.Parallel()
	path := signedImage(t)
	data := ocitest.Must(os.ReadFile(path))
	list := fmt.Sprintf("%d\n0 %s\n3 %s\n", len(data), digestOf(data[:chunkSize]).Hex(), digestOf([]byte("end")).Hex())
	want := Digests{Whole: digestOf(data), Sparse: digestOf([]byte(list))}
	for _, form := range []string{"with holes", "without"} {
		if got := ocitest.Must(Hash(t.Context(), path, nil)); got != want {
			t.Errorf("%s: got %v, want %v", form, got, want)
		}
		check(t, os.WriteFile(path, data, 0o600))
	}
}

func TestEveryChangeIsFoundWithOrWithoutASparseDigest(t *testing.T) {
	t.Parallel()
	signer := ocitest.NewSigner(t)
	for name, change := range map[string]func(path string){
		"content":   func(path string) { poke(t, path, 600, "x") },
		"a hole":    func(path string) { poke(t, path, 2*chunkSize-1, "x") },
		"zeroed":    func(path string) { poke(t, path, 3*chunkSize, "\x00\x00\x00") },
		"extended":  func(path string) { check(t, os.Truncate(path, 6*chunkSize)) },
		"truncated": func(path string) { check(t, os.Truncate(path, 5*chunkSize-1)) },
		"moved": func(path string) {
			poke(t, path, 3*chunkSize, "\x00\x00\x00")
			poke(t, path, 2*chunkSize, "end")
		},
	} {
		for _, sparse := range []bool{true, false} {
			path := signedImage(t)
			check(t, os.Truncate(path, 5*chunkSize))
			digests := ocitest.Must(Hash(t.Context(), path, nil))
			if !sparse {
				digests.Sparse = ""
			}
			ocitest.Must(Sign(t.Context(), path, digests, []*sign.Signer{signer}))
			check(t, verify(t, path, signer))
			change(path)
			if err := verify(t, path, signer); !errors.Is(err, failure.Verification) {
				t.Errorf("%s, with sparse %t: %v", name, sparse, err)
			}
		}
	}
}

// The signature here names a wrong SHA-256, which shows whether the holes were hashed.
func TestOnlyATrustedSignatureSavesHashingTheHoles(t *testing.T) {
	t.Parallel()
	signer, other, path := ocitest.NewSigner(t), ocitest.NewSigner(t), signedImage(t)
	right := ocitest.Must(Hash(t.Context(), path, nil))
	claimed := Digests{Whole: digestOf(nil), Sparse: right.Sparse}
	ocitest.Must(Sign(t.Context(), path, claimed, []*sign.Signer{signer}))
	for key, want := range map[*sign.Signer]Digests{signer: claimed, other: right} {
		if got := ocitest.Must(HashAgain(t.Context(), path, []*sign.PublicKey{key.PublicKey()}, nil)); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
