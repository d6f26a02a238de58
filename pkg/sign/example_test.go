package sign_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

func Example() {
	ctx := context.Background()
	password := []byte("correct horse")
	private, _, err := sign.GenerateKey(password)
	if err != nil {
		log.Fatal(err)
	}
	if err := os.Setenv("EXAMPLE_KEY", string(private)); err != nil {
		log.Fatal(err)
	}
	signer, err := sign.LoadSigner(ctx, "env://EXAMPLE_KEY", func() ([]byte, error) { return password, nil })
	if err != nil {
		log.Fatal(err)
	}

	release := store.BlobOf([]byte("a release")).Digest
	signature, err := signer.Sign(ctx, release)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signer.PublicKey().Verify(signature, release) == nil)
	fmt.Println(signer.PublicKey().Verify(signature, store.BlobOf([]byte("a forgery")).Digest) == nil)
	// Output:
	// true
	// false
}
