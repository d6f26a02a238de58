package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// loadSigners opens the keys that --key names, or else the user's default key.
func loadSigners(ctx context.Context, con *cmdutil.Console, refs []string) ([]*sign.Signer, error) {
	return loadLazySigners(ctx, con, refs, nil)
}

// loadLazySigners is loadSigners for keys that stay encrypted until they have to sign, if cache knows them.
func loadLazySigners(ctx context.Context, con *cmdutil.Console, refs []string, cache *store.Store) ([]*sign.Signer, error) {
	if len(refs) > 0 {
		return cmdutil.LoadLazySigners(ctx, con, refs, cache)
	}
	signer, err := defaultSigner(ctx, con, cache)
	return []*sign.Signer{signer}, err
}

// publicKeyFile returns the file that holds signer's public key, or a placeholder if it is not beside the private key.
func publicKeyFile(ctx context.Context, refs []string, signer *sign.Signer) string {
	pair, _ := defaultKeyPair()
	if len(refs) > 0 {
		pair = keyPairAt(strings.TrimSuffix(refs[0], ".key"))
	}
	if userfile.Exists(pair.public) && isPublicHalf(ctx, pair.public, signer) {
		return pair.public
	}
	return "PUBLIC_KEY"
}

// defaultSigner opens the user's default key, and creates it first if there is none.
func defaultSigner(ctx context.Context, con *cmdutil.Console, cache *store.Store) (*sign.Signer, error) {
	pair, err := defaultKeyPair()
	if err != nil {
		return nil, failure.Input.Errorf("there is no directory for a signing key: %w; pass --key", err)
	}
	if !userfile.Exists(pair.private) {
		if err := createDefaultKey(con, pair); err != nil {
			return nil, failure.Input.Errorf("cannot make a signing key: %w; or pass --key", err)
		}
	}
	// The default key has no password. COSIGN_PASSWORD is only for the keys that --key names.
	signer, err := sign.LoadLazySigner(ctx, pair.private, nil, cache)
	if errors.Is(err, sign.ErrWrongPassword) {
		return nil, failure.Input.Errorf("the default key %s is damaged or has a password; restore it, or name it with --key", pair.private)
	}
	if err != nil {
		return nil, err
	}

	// The public key is derived whenever it is missing, so an interruption after writing the private key does no harm.
	if !userfile.Exists(pair.public) {
		err = renameio.WriteFile(pair.public, signer.PublicKey().PEM(), 0o644, renameio.WithTempDir(filepath.Dir(pair.public)))
		return signer, failure.Input.Mark(err)
	}
	if !isPublicHalf(ctx, pair.public, signer) {
		return nil, failure.Input.Errorf("%s is not the public half of %s; move it away, and the next build writes the right one", pair.public, pair.private)
	}
	return signer, nil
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
	// Two first builds that run at once must end up with the same key.
	guard := flock.New(filepath.Join(dir, "signing.lock"))
	if err := guard.Lock(); err != nil {
		return err
	}
	defer guard.Close()
	if userfile.Exists(pair.private) {
		return nil
	}
	if userfile.Exists(pair.public) {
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
