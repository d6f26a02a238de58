package cmdutil

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// PasswordVariable is the one that cosign reads.
const PasswordVariable = "COSIGN_PASSWORD"

// PublicKeyFlag names the keys that the user trusts.
type PublicKeyFlag []string

// Register adds --key.
func (p *PublicKeyFlag) Register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(p), "key", nil, "trust the public key `PUB`: a file, env://NAME or a KMS URI; repeatable")
}

// Load reads the keys, of which there must be at least one.
func (p PublicKeyFlag) Load(ctx context.Context) ([]*sign.PublicKey, error) {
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

// LoadSigners opens the private keys, and drops any that is named twice.
func LoadSigners(ctx context.Context, con *Console, refs []string) ([]*sign.Signer, error) {
	return LoadLazySigners(ctx, con, refs, nil)
}

// LoadLazySigners is LoadSigners with sign.LoadLazySigner. cache may be nil.
func LoadLazySigners(ctx context.Context, con *Console, refs []string, cache *store.Store) ([]*sign.Signer, error) {
	var signers []*sign.Signer
	for _, ref := range refs {
		signer, err := sign.LoadLazySigner(ctx, ref, func() ([]byte, error) { return con.Password(ctx, "Password for "+ref) }, cache)
		if _, set := os.LookupEnv(PasswordVariable); errors.Is(err, sign.ErrWrongPassword) && !set && con.terminal() == nil {
			return nil, failure.Input.Errorf("signing key %s needs a password; set %s", ref, PasswordVariable)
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

// terminal returns stdin if it is a terminal, or else nil.
func (c *Console) terminal() *os.File {
	if file, ok := c.Stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// Interactive reports whether Stdin is a terminal, on which the user can be asked.
func (c *Console) Interactive() bool { return c.terminal() != nil }

// PrintsToTerminal reports whether Stdout is a terminal.
func (c *Console) PrintsToTerminal() bool {
	file, ok := c.Stdout.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Password returns COSIGN_PASSWORD if it is set, and otherwise asks. With no terminal to ask on, the password is empty.
func (c *Console) Password(ctx context.Context, prompt string) ([]byte, error) {
	return c.PasswordFrom(ctx, PasswordVariable, prompt)
}

// PasswordFrom is Password for another variable.
func (c *Console) PasswordFrom(ctx context.Context, variable, prompt string) ([]byte, error) {
	value, set := os.LookupEnv(variable)
	if set || c.terminal() == nil {
		return []byte(value), nil
	}
	fd := int(c.terminal().Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(c.Stderr, "%s: ", prompt)
	defer fmt.Fprintln(c.Stderr)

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
		// The read cannot be cancelled, so the terminal's echo must be turned back on here.
		return nil, errors.Join(ctx.Err(), term.Restore(fd, state))
	}
}
