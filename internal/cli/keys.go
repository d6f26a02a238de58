package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/pkg/sign"
)

const passwordVariable = "COSIGN_PASSWORD"

// publicKeyFlag names the keys that the user trusts.
type publicKeyFlag []string

func (p *publicKeyFlag) register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(p), "key", nil, "trust the public key `PUB`: a file, env://NAME or a KMS URI; repeatable")
}

func (p publicKeyFlag) load(ctx context.Context) ([]*sign.PublicKey, error) {
	if len(p) == 0 {
		return nil, failure.Input.Errorf("missing --key: name the publisher's public key, which must reach you apart from the bundle")
	}
	var keys []*sign.PublicKey
	for _, ref := range p {
		key, err := sign.LoadPublicKey(ctx, ref)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// loadSigners opens each distinct key.
func loadSigners(ctx context.Context, con *console, refs []string) ([]*sign.Signer, error) {
	var signers []*sign.Signer
	for _, ref := range refs {
		signer, err := sign.LoadSigner(ctx, ref, func() ([]byte, error) { return con.password(ctx, "Password for "+ref) })
		if _, set := os.LookupEnv(passwordVariable); errors.Is(err, sign.ErrWrongPassword) && !set && con.terminal() == nil {
			return nil, failure.Input.Errorf("signing key %s needs a password; set %s", ref, passwordVariable)
		}
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(signers, func(s *sign.Signer) bool { return slices.Equal(s.PublicKey().PEM(), signer.PublicKey().PEM()) }) {
			signers = append(signers, signer)
		}
	}
	return signers, nil
}

// terminal returns stdin if somebody can be asked through it, or else nil.
func (c *console) terminal() *os.File {
	if file, ok := c.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// password takes COSIGN_PASSWORD, or else asks on a terminal, or else is empty.
func (c *console) password(ctx context.Context, prompt string) ([]byte, error) {
	value, set := os.LookupEnv(passwordVariable)
	if set || c.terminal() == nil {
		return []byte(value), nil
	}
	fd := int(c.terminal().Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(c.stderr, "%s: ", prompt)
	defer fmt.Fprintln(c.stderr)

	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return typed, err
	case <-ctx.Done():
		// The read cannot be cancelled, and has turned the echo off.
		return nil, errors.Join(ctx.Err(), term.Restore(fd, state))
	}
}
