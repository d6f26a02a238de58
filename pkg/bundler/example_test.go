package bundler_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bundler/bundler/pkg/bundler"
	"github.com/bundler/bundler/pkg/sign"
)

func ExampleBuild() {
	// A directory with edge.yaml and release.key in it, and a mirror on loopback that plays the internet.
	dir, mirror, cleanUp := exampleProject()
	defer cleanUp()

	ctx := context.Background()
	signer, err := sign.LoadSigner(ctx, filepath.Join(dir, "release.key"), nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	built, err := bundler.Build(ctx, filepath.Join(dir, "edge.yaml"), bundler.BuildOptions{
		Signers:   []*sign.Signer{signer},
		Dir:       filepath.Join(dir, "dist"),
		CacheDir:  filepath.Join(dir, "cache"),
		Network:   bundler.Network{Mirrors: []string{"*=" + mirror}},
		OnWarning: func(message string) { fmt.Println("warning:", message) },
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	verified, err := bundler.Verify(ctx, built.Path, bundler.VerifyOptions{Keys: []*sign.PublicKey{signer.PublicKey()}})
	fmt.Println(filepath.Base(built.Path), verified.Digest == built.Digest, err)
	// Output: oci true <nil>
}

func ExampleOpen() {
	b, err := bundler.Open(context.Background(), "../../testdata/v1/bundle", bundler.OpenOptions{})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, platform := range b.Platforms {
		fmt.Println(b.Name, b.RKE2, platform.Arch)
	}
	// Output: edge v1.34.3+rke2r1 amd64
}

func ExampleVerify() {
	ctx := context.Background()
	for _, file := range []string{"../../testdata/v1/bundle/signing.pub", "../../testdata/v1/update/key.pub"} {
		key, err := sign.LoadPublicKey(ctx, file)
		if err != nil {
			fmt.Println(err)
			return
		}
		_, err = bundler.Verify(ctx, "../../testdata/v1/bundle", bundler.VerifyOptions{Keys: []*sign.PublicKey{key}})
		switch {
		case err == nil:
			fmt.Println("signed and intact")
		case errors.Is(err, bundler.ErrVerification):
			fmt.Println("not to be trusted")
		default:
			fmt.Println("could not be checked:", err)
		}
	}
	// Output:
	// signed and intact
	// not to be trusted
}
