package sign

import (
	"crypto/elliptic"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"

	"github.com/bundler/bundler/internal/base/failure"
)

const pluginName = "sigstore-kms-testhsm"

// TestMain makes the test program a KMS plugin when it is run under that name.
// The plugin is built on sigstore's own handler, as real ones are.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != pluginName {
		os.Exit(m.Run())
	}
	args := must(handler.GetPluginArgs(os.Args))
	key, err := signature.LoadSignerVerifierFromPEMFile(args.InitOptions.KeyResourceID, args.InitOptions.HashFunc, nil)
	if err != nil {
		_ = handler.WriteErrorResponse(os.Stdout, errors.New("the HSM has no such key"))
		os.Exit(1)
	}
	must(handler.Dispatch(os.Stdout, os.Stdin, args, fileKMS{SignerVerifier: key}))
}

type fileKMS struct {
	signature.SignerVerifier
	unused
}

// unused supplies the methods that we never call, one level below those that we do.
type unused struct{ kms.SignerVerifier }

func TestKMSKeysSignThroughThePlugin(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(must(os.Executable()), filepath.Join(dir, pluginName)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	file := save(t, pkcs8(newECDSA(elliptic.P256())))
	signer := must(LoadSigner(t.Context(), "testhsm://"+file, nil))
	bundle := must(signer.Sign(t.Context(), subject))
	for _, key := range []*PublicKey{must(LoadPublicKey(t.Context(), "testhsm://"+file)), must(LoadSigner(t.Context(), file, nil)).PublicKey()} {
		if err := key.Verify(bundle, subject); err != nil {
			t.Error(err)
		}
	}

	if err := os.WriteFile(file, []byte(pkcs8(newECDSA(elliptic.P256()))), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := signer.Sign(t.Context(), subject)
	wantError(t, err, failure.Verification, "does not match its public half")

	_, err = LoadSigner(t.Context(), "testhsm://"+file+".absent", nil)
	wantError(t, err, failure.Input, "the HSM has no such key")
}

func TestAPluginThatNeverStopsAnsweringIsCutOff(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, pluginName), []byte("#!/bin/sh\nwhile printf '%4096s' .; do :; done 2>&-\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	_, err := LoadSigner(t.Context(), "testhsm://key", nil)
	wantError(t, err, failure.Input, "limit of 1")
}
