package cli

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/sign"
)

// defaultSigner opens the user's own key, which the first call makes, and returns the path of its public half.
func defaultSigner(ctx context.Context, con *cmdutil.Console) (*sign.Signer, string, error) {
	pair, err := defaultKeyPair()
	if err != nil {
		return nil, "", failure.Input.Errorf("there is no folder for a signing key: %w; pass --key", err)
	}
	if !exists(pair.private) {
		if err := createDefaultKey(con, pair); err != nil {
			return nil, "", failure.Input.Errorf("cannot make a signing key: %w; or pass --key", err)
		}
	}
	// COSIGN_PASSWORD belongs to the keys that --key names.
	signer, err := sign.LoadSigner(ctx, pair.private, nil)
	if errors.Is(err, sign.ErrWrongPassword) {
		return nil, "", failure.Input.Errorf("the default key %s is damaged or has a password; restore it, or name it with --key", pair.private)
	}
	if err != nil {
		return nil, "", err
	}

	// The public half follows from the private one, so a run that was cut short between the two does no harm.
	if !exists(pair.public) {
		err = renameio.WriteFile(pair.public, signer.PublicKey().PEM(), 0o644, renameio.WithTempDir(filepath.Dir(pair.public)))
		return signer, pair.public, failure.Input.Mark(err)
	}
	if !isPublicHalf(ctx, pair.public, signer) {
		return nil, "", failure.Input.Errorf("%s is not the public half of %s; move it away, and the next build writes the right one", pair.public, pair.private)
	}
	return signer, pair.public, nil
}

func defaultKeyPair() (keyPair, error) {
	config, err := os.UserConfigDir()
	return keyPairAt(filepath.Join(config, "bundler", "signing")), err
}

func createDefaultKey(con *cmdutil.Console, pair keyPair) error {
	dir := filepath.Dir(pair.private)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Two first builds must end up with one key.
	guard := flock.New(filepath.Join(dir, "signing.lock"))
	if err := guard.Lock(); err != nil {
		return err
	}
	defer guard.Close()
	if exists(pair.private) {
		return nil
	}
	if exists(pair.public) {
		return errors.New(pair.private + " is gone, and sites that trust " + pair.public + " would refuse a new key; restore the first, or move the second away")
	}
	private, _, err := sign.GenerateKey(nil)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(pair.private, private, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	con.Stepf("made a signing key with no password: %s\nsites verify with its public half: %s", pair.private, pair.public)
	return nil
}

func isPublicHalf(ctx context.Context, path string, signer *sign.Signer) bool {
	key, err := sign.LoadPublicKey(ctx, path)
	return err == nil && bytes.Equal(key.PEM(), signer.PublicKey().PEM())
}

// exists counts a path that cannot be examined, so that nothing is written over it.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
