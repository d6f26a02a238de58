package diskfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func signedImage(t *testing.T, content string, signers ...*sign.Signer) string {
	path := filepath.Join(t.TempDir(), "edge.raw")
	err := os.WriteFile(path, []byte(content), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	ocitest.Must(diskfile.Sign(t.Context(), path, diskfile.Digests{Whole: store.BlobOf([]byte(content)).Digest}, signers))
	return path
}

func TestAnImageIsSignedWhereverItsReplacementStops(t *testing.T) {
	t.Parallel()
	a, b, c := ocitest.NewSigner(t), ocitest.NewSigner(t), ocitest.NewSigner(t)
	path := signedImage(t, "old", a, b)
	before := ocitest.Must(diskfile.SignatureFiles(path))
	var wantSigned userfile.Step = func() (func() error, error) {
		image, err := diskfile.Open(t.Context(), path, []*sign.PublicKey{a.PublicKey()}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return nil, image.Close()
	}
	checkedSteps := func() (steps []userfile.Step) {
		for _, step := range ocitest.Must(diskfile.Replace(signedImage(t, "new", a, c), path)) {
			steps = append(steps, step, wantSigned)
		}
		return steps
	}

	full := errors.New("the disk is full")
	err := userfile.Together(append(checkedSteps(), func() (func() error, error) { return nil, full })...)
	_, _ = wantSigned()
	if !errors.Is(err, full) || string(ocitest.Must(os.ReadFile(path))) != "old" || !slices.Equal(ocitest.Must(diskfile.SignatureFiles(path)), before) {
		t.Fatalf("a failed replacement was not undone: %v", err)
	}

	err = userfile.Together(checkedSteps()...)
	want := []string{path + diskfile.Suffix, path + "." + c.PublicKey().ID() + diskfile.Suffix}
	got := ocitest.Must(diskfile.SignatureFiles(path))
	if err != nil || string(ocitest.Must(os.ReadFile(path))) != "new" || !slices.Equal(got, want) {
		t.Errorf("the signatures are %v, and the error is %v", got, err)
	}
}
