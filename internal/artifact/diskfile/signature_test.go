package diskfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func digestOf(data []byte) store.Digest { return oci.Describe("", data).Digest }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func poke(t testing.TB, path string, offset int64, text string) {
	file := ocitest.Must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644))
	ocitest.Must(file.WriteAt([]byte(text), offset))
	check(t, file.Close())
}

// signedImage has data in its first and last chunk, and a hole between.
func signedImage(t testing.TB, signers ...*sign.Signer) string {
	path := filepath.Join(t.TempDir(), "edge [1].raw")
	poke(t, path, 512, "EFI PART")
	poke(t, path, 3*chunkSize, "end")
	signFile(t, path, signers...)
	return path
}

func signFile(t testing.TB, path string, signers ...*sign.Signer) ([]string, store.Digest) {
	digests := ocitest.Must(Hash(t.Context(), path, nil))
	return ocitest.Must(Sign(t.Context(), path, digests, signers)), digests.Whole
}

func verify(t testing.TB, path string, signer *sign.Signer) error {
	v, err := Open(t.Context(), path, []*sign.PublicKey{signer.PublicKey()}, nil)
	if err != nil {
		return err
	}
	return v.Close()
}

func TestSparseFilesHashAndReadAsTheirContent(t *testing.T) {
	if testing.Short() {
		t.Skip("it hashes large files")
	}
	t.Parallel()
	random, signer := rand.New(rand.NewPCG(1, 2)), ocitest.NewSigner(t)
	for _, size := range []int64{0, 1, chunkSize, chunkSize + 1, 5*chunkSize - 1, 20*chunkSize + 7} {
		path := filepath.Join(t.TempDir(), "disk")
		poke(t, path, 0, "")
		for range 2 * size / chunkSize {
			poke(t, path, random.Int64N(size), []string{"data", "\x00"}[min(1, random.IntN(8)/7)])
		}
		check(t, os.Truncate(path, size))
		want := ocitest.Must(os.ReadFile(path))
		if _, digest := signFile(t, path, signer); digest != digestOf(want) {
			t.Fatalf("%d bytes: got %s, want %s", size, digest, digestOf(want))
		}
		v := ocitest.Must(Open(t.Context(), path, []*sign.PublicKey{signer.PublicKey()}, nil))
		if size <= 1 {
			check(t, iotest.TestReader(io.NewSectionReader(v, 0, size), want))
		}
		for range 50 {
			at, got := random.Int64N(size+1), make([]byte, 1+random.IntN(2*chunkSize))
			n, err := v.ReadAt(got, at)
			if !bytes.Equal(got[:n], want[at:min(size, at+int64(len(got)))]) || (n < len(got)) != errors.Is(err, io.EOF) {
				t.Fatalf("%d bytes: wrong read of %d at %d (%v)", size, len(got), at, err)
			}
		}
		check(t, v.Close())
	}
}

func TestWhatChangesAfterTheCheckIsNeverRead(t *testing.T) {
	t.Parallel()
	signer := ocitest.NewSigner(t)
	path := signedImage(t, signer)
	v := ocitest.Must(Open(t.Context(), path, []*sign.PublicKey{signer.PublicKey()}, nil))
	defer v.Close()
	poke(t, path, 9, "x")
	poke(t, path, chunkSize, "x")
	check(t, os.Truncate(path, 3*chunkSize))
	got := make([]byte, 1)
	if _, err := v.ReadAt(got, chunkSize); err != nil || got[0] != 0 {
		t.Errorf("what was a hole reads as %q (%v)", got, err)
	}
	for _, offset := range []int64{0, 3 * chunkSize} {
		if _, err := v.ReadAt(got, offset); !errors.Is(err, failure.Verification) {
			t.Errorf("at %d: %v", offset, err)
		}
	}
}

func TestEachKeyHasItsFileAndARebuildReplacesThem(t *testing.T) {
	t.Parallel()
	a, b, c := ocitest.NewSigner(t), ocitest.NewSigner(t), ocitest.NewSigner(t)
	path := signedImage(t, a, b)
	first, digest := ocitest.Must(os.ReadFile(path+Suffix)), ocitest.Must(Hash(t.Context(), path, nil))
	for _, want := range []bool{true, false} {
		if file, added, err := AddSignature(t.Context(), path, digest, c); err != nil || added != want || file != path+"."+c.PublicKey().ID()+Suffix {
			t.Errorf("got %s, %v, %v", file, added, err)
		}
	}
	check(t, errors.Join(verify(t, path, a), verify(t, path, b), verify(t, path, c)))
	check(t, os.WriteFile(path+Suffix, []byte("{"), 0o644))
	check(t, verify(t, path, b))

	files, _ := signFile(t, path, a)
	if left := ocitest.Must(SignatureFiles(path)); !slices.Equal(left, files) || len(left) != 1 {
		t.Errorf("wrote %v, and left %v", files, left)
	}
	if !bytes.Equal(first, ocitest.Must(os.ReadFile(path+Suffix))) {
		t.Error("signing again gave other bytes")
	}
}

func TestEachFailureNamesItsCause(t *testing.T) {
	t.Parallel()
	signer := ocitest.NewSigner(t)
	for _, c := range []struct {
		want  string
		spoil func(path string)
	}{
		{"not the file that was signed", func(path string) { poke(t, path, 2*chunkSize, "x") }},
		{"not the file that was signed", func(path string) { check(t, os.Truncate(path, 3*chunkSize)) }},
		{"has no signature", func(path string) { check(t, os.Remove(path+Suffix)) }},
		{"not a Sigstore bundle", func(path string) { check(t, os.Truncate(path+Suffix, 50)) }},
		{"larger than 1 MiB", func(path string) { check(t, os.Truncate(path+Suffix, 1<<30)) }},
		{"only by other keys", func(path string) { check(t, os.Rename(signedImage(t, ocitest.NewSigner(t))+Suffix, path+Suffix)) }},
		{"does not match key", func(path string) {
			poke(t, path+Suffix, int64(bytes.Index(ocitest.Must(os.ReadFile(path+Suffix)), []byte(`"sig":"`))+20), "AAAAAAAA")
		}},
	} {
		path := signedImage(t, signer)
		c.spoil(path)
		if err := verify(t, path, signer); !errors.Is(err, failure.Verification) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestADamagedImageGetsNoFurtherSignature(t *testing.T) {
	t.Parallel()
	path := signedImage(t, ocitest.NewSigner(t))
	poke(t, path, 9, "x")
	if _, _, err := AddSignature(t.Context(), path, ocitest.Must(Hash(t.Context(), path, nil)), ocitest.NewSigner(t)); !errors.Is(err, failure.Verification) {
		t.Errorf("got %v", err)
	}
}

func TestHashingStopsWhenCancelled(t *testing.T) {
	t.Parallel()
	path := signedImage(t)
	check(t, os.Truncate(path, 1<<30))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if _, err := Digest(ctx, path, func(int64, int64) { stop() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzClaimedSubject(f *testing.F) {
	f.Add(ocitest.Must(ocitest.NewSigner(f).Sign(f.Context(), digestOf(nil))))
	f.Add([]byte(`{"messageSignature":{"messageDigest":{"algorithm":"SHA2_256","digest":"AAAA"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if subject, err := claimedSubject(data); err == nil && len(subject.Hex()) != 64 {
			t.Errorf("got %q", subject)
		}
	})
}

// BenchmarkVerify sets a 1 GiB image, a quarter of it data, against SHA-256 of as much memory.
func BenchmarkVerify(b *testing.B) {
	const size = 1 << 30
	signer, path := ocitest.NewSigner(b), filepath.Join(b.TempDir(), "disk")
	poke(b, path, 0, strings.Repeat("data", size/16))
	check(b, os.Truncate(path, size))
	signFile(b, path, signer)
	b.Run("image", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			check(b, verify(b, path, signer))
		}
	})
	b.Run("memory", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			for range size / chunkSize {
				digestOf(zeros[:])
			}
		}
	})
}
